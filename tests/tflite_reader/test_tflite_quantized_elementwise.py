"""Conversions, arithmetic and functions on quantized tensors, bit for bit."""

import numpy as np
import pytest

import tercel
from support.tflite_models import Model, Oracle, check, check_file, const, fed, floats, integers, pack, result, single
from support.tflite_quantized import I8, I16, U8, Draw, draws

each_type = pytest.mark.parametrize("dtype", [U8, I8, I16])
SHAPES = [
    ((3, 7, 37), (3, 7, 37)),
    ((2, 5, 3, 19), (19,)),
    ((1, 1, 1, 9), (2, 5, 3, 9)),
    ((5, 1, 7), (1, 11, 1)),
    ((301,), ()),
    ((1,), (4, 67)),
]


def cases(**types):
    return pytest.mark.parametrize(("operator", "dtype"), [(name, t) for name, some in types.items() for t in some])


def run(model):
    (y,) = tercel.Session(tercel.load(bytes(model))).run(model.samples).values()
    return y


def all_pairs(draw):
    values = draw.all_values()
    return fed(values[:, None], **draw.affine()), fed(values[None, :], **draw.affine())


@each_type
def test_quantize_and_dequantize(dtype):
    for draw in draws(dtype, 8):
        y = draw.result()
        halves = (np.arange(-600, 600) / 2 * y.scale).astype(np.float32)
        check("QUANTIZE", np.concatenate([halves, floats(333, low=-60, high=60)]), out=y)
        check("DEQUANTIZE", fed(draw.all_values(), **draw.affine()), out=np.float32, tolerance=0)


@pytest.mark.parametrize("dtype", [U8, I8])
@pytest.mark.parametrize("axis", range(3))
def test_a_scale_for_each_channel(dtype, axis):
    draw, shape = Draw(dtype, axis), (3, 5, 7)
    count = shape[axis]
    fields = {"scale": floats(count, low=0.01, high=0.1), "zero_point": draw.values(count), "quantized_axis": axis}
    check("QUANTIZE", floats(*shape), out=result(dtype, shape=shape, **fields))
    for role in (fed, const):
        check("DEQUANTIZE", role(draw.values(*shape), **fields), out=np.float32, tolerance=0)


@pytest.mark.parametrize(
    ("source", "target"),
    [(U8, U8), (U8, I8), (I8, U8), (I8, I8), (I16, I8), (I16, I16), (I16, np.int32), (np.int32, I8), (np.int32, I16)],
)
def test_requantize(source, target):
    for seed in range(12):
        draw = Draw(I16 if source == np.int32 else source, seed)
        x = fed(draw.all_values().astype(source), **draw.affine())
        affine = Draw(I16 if target == np.int32 else target, seed + 99).affine()
        check("QUANTIZE", x, out=result(target, **affine | ({"scale": x.scale} if seed < 3 else {})))


@pytest.mark.parametrize("source", [U8, I8])
def test_requantize_to_int16(source):
    """TFLite lacks these, but the same integers in int16 mean the same."""
    x, y = Draw(source, 0).all_values(), result(I16, scale=0.0007)
    model = single("QUANTIZE", fed(x, scale=0.1, zero_point=5), out=y)
    model.check_like(single("QUANTIZE", fed(x.astype(I16) - 5, scale=0.1), out=y))


@pytest.mark.parametrize("bits", [2, 8, 16])
@pytest.mark.parametrize(("low", "high"), [(-1.3, 0.9), (0, 6), (0.2, 1.7), (-1.9, -0.1)])
def test_fake_quant(bits, low, high):
    check("FAKE_QUANT", floats(999), min=low, max=high, num_bits=bits, tolerance=0)


@each_type
@pytest.mark.parametrize("operator", ["ADD", "SUB", "MUL"])
def test_arithmetic(operator, dtype):
    for draw in draws(dtype, 36):
        a, b = (draw.input(*shape) for shape in draw.pick(*SHAPES))
        b.role = draw.pick("input", "constant")
        options = {} if operator == "MUL" else {"pot_scale_int16": False}
        check(operator, a, b, out=draw.result((2, 200)), activation=draw.activation(), **options)


@pytest.mark.parametrize("operator", ["ADD", "SUB"])
@pytest.mark.parametrize("exponents", [(-12, -12), (-13, -12), (-12, -15), (-21, -12)], ids=str)
def test_int16_with_powers_of_two(operator, exponents):
    for draw in draws(I16, 4):
        a, b = (fed(draw.values(5, 99), scale=1.0003 * 2.0**exponent) for exponent in exponents)
        model = single(operator, a, b, out=result(I16, scale=2**-12), activation=draw.activation())
        model.check()
        without_options = model.tables()
        without_options.subgraphs[0].operators[0].builtinOptionsType = 0
        check_file(pack(without_options), model.samples)


@pytest.mark.parametrize(("dtype", "zero_point"), [(U8, 128), (I8, 0)])
def test_product_of_int16_in_8_bits(dtype, zero_point):
    a, b = (fed(draw.values(9999), scale=2**-15) for draw in draws(I16, 2))
    check("MUL", a, b, out=result(dtype, scale=2**-7, zero_point=zero_point))


@cases(PRELU=[U8, I8], SQUARED_DIFFERENCE=[I8], MAXIMUM=[U8, I8, I16], MINIMUM=[U8, I8, I16])
def test_other_binary_operators(operator, dtype):
    for draw in draws(dtype, 16):
        a, b = draw.pick(*SHAPES)
        a = np.broadcast_shapes(a, b) if operator == "PRELU" else a
        check(operator, draw.input(*a), draw.input(*b), out=draw.result((2, 500)))


@cases(FLOOR_DIV=[I8, I16], FLOOR_MOD=[I8, I16], BITWISE_XOR=[U8, I8, I16])
def test_operators_that_ignore_scales(operator, dtype):
    check(operator, Draw(dtype, 0).input(99), fed(integers(99, low=1, dtype=dtype), scale=0.3))


@each_type
def test_cast_and_select_ignore_scales(dtype):
    draw = Draw(dtype, 0)
    check("CAST", draw.input(99), out=np.float32, tolerance=0)
    for operator in ("SELECT", "SELECT_V2"):
        check(operator, floats(99) > 0, draw.input(99), draw.input(99), out=draw.result())


def test_division():
    """TFLite shifts by more than 31 bits for small quotients of integers, so the multipliers here are large."""
    for draw in draws(U8, 12):
        a, b = all_pairs(draw)
        b.data = b.data[(b.data != b.zero_point) & (b.data != 0)]
        b.shape = b.data.shape
        y = result(U8, scale=a.scale / b.scale / draw.between(130, 250), zero_point=draw.between(0, 255))
        a.data = a.data[np.abs(a.data.astype(int) - a.zero_point) > 1][:, None]
        a.shape = a.data.shape
        check("DIV", a, b, out=y, activation=draw.activation())


@pytest.mark.parametrize("dtype", [U8, I8])
def test_every_quotient_is_the_nearest(dtype):
    for draw in draws(dtype, 6):
        a, b = all_pairs(draw)
        b.data[b.data == b.zero_point] ^= 1
        y = draw.result()
        real_a, real_b = ((x.data.astype(float) - x.zero_point) * x.scale for x in (a, b))
        expected = (real_a / real_b / y.scale + y.zero_point).clip(draw.limits.min, draw.limits.max)
        assert np.abs(run(single("DIV", a, b, out=y)) - expected).max() < 0.501


@cases(**dict.fromkeys(["EQUAL", "LESS", "GREATER_EQUAL"], (U8, I8, I16)))
def test_comparisons(operator, dtype):
    for draw in draws(dtype, 5):
        x = draw.values(300)
        operands = (fed(x[:, None], **draw.affine()), fed(x, **draw.affine())) if dtype == I16 else all_pairs(draw)
        check(operator, *operands, out=bool)


@cases(**dict.fromkeys(["NOT_EQUAL", "LESS_EQUAL", "GREATER"], (U8, I8)))
def test_comparisons_of_8_bits_only(operator, dtype):
    for draw in draws(dtype, 5):
        check(operator, *all_pairs(draw), out=bool)


@cases(
    ABS=[I8, I16],
    ELU=[I8],
    EXP=[I8, I16],
    GELU=[U8, I8],
    HARD_SWISH=[U8, I8],
    LEAKY_RELU=[U8, I8, I16],
    LOG=[I8, I16],
    RELU=[U8, I8, I16],
    RELU6=[U8, I8, I16],
    RELU_0_TO_1=[U8, I8],
    RELU_N1_TO_1=[U8, I8],
    RSQRT=[I8, I16],
    TANH=[U8, I8],
)
def test_function_of_every_value(operator, dtype):
    for draw in draws(dtype, 8 if dtype == I16 else 40):
        # TFLite's conversion of a huge exponential to an integer is undefined.
        affine = draw.affine((0.5, 10) if operator == "EXP" else (0.5, 40))
        x = draw.all_values()
        x = x[x >= affine["zero_point"]] if operator == "RSQRT" else x
        options = {
            "GELU": {"approximate": draw.pick(False, True)},
            "LEAKY_RELU": {"alpha": draw.pick(0.01, 0.2, 0.5, 1.7, -0.3, 0.0)},
        }.get(operator, {})
        check(operator, fed(x, **affine), out=draw.result((1, 50)), reference=operator != "ELU", **options)


@pytest.mark.parametrize("dtype", [U8, I8])
def test_logistic(dtype):
    for draw in draws(dtype, 40):
        y = result(dtype, scale=1 / 256, zero_point=draw.limits.min)
        check("LOGISTIC", fed(draw.all_values(), **draw.affine()), out=y)


@pytest.mark.parametrize("operator", ["LOGISTIC", "TANH"])
@pytest.mark.parametrize("scale", [2**-12, 1.0004 * 2**-12, 0.9997 * 2**-11, 2**-10, 3.3e-4, 1e-5, 1e-13, 0.02, 1.9])
def test_sigmoids_of_int16(operator, scale):
    check(operator, fed(Draw(I16, 0).all_values(), scale=scale), out=result(I16, scale=2**-15))


def test_huge_results_saturate():
    model = single("EXP", fed(I8([-128, 0, 30, 127]), scale=1.0), out=result(I8, scale=0.5, zero_point=-128))
    assert run(model).tolist() == [-128, -126, 127, 127]


def test_operands_outside_the_domain():
    x = fed(I8([9, 3, 5]), scale=0.1, zero_point=5)
    with pytest.raises(RuntimeError):
        Oracle(bytes(single("RSQRT", x))).run([x.data])
    with pytest.raises(tercel.Error, match=r"RSQRT.*negative"):
        run(single("RSQRT", x))
    with pytest.raises(tercel.Error, match=r"DIV.*division by zero"):
        run(single("DIV", x, x))


def test_a_chain_keeps_every_rounding():
    for draw in draws(I8, 8):
        model = Model()
        x = model.op("QUANTIZE", floats(3, 50), out=draw.result((3, 6)))
        gate = model.op("LOGISTIC", x, out=result(I8, scale=1 / 256, zero_point=-128))
        y = model.op("RELU6", model.op("MUL", x, gate, out=draw.result((2, 6))), out=draw.result((2, 6)))
        model.op("DEQUANTIZE", model.op("ADD", x, y, out=draw.result((4, 9))), out=np.float32)
        model.check(tolerance=0)
