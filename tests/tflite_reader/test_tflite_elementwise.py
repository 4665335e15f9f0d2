"""Arithmetic, activations, comparisons and casts."""

import itertools

import numpy as np
import pytest

from support.compare import check_model
from support.tflite_models import Model, booleans, check, const, floats, integers, single, weights

ACTIVATIONS = ["NONE", "RELU", "RELU_N1_TO_1", "RELU6"]
BROADCASTS = [
    ((3, 7), (3, 7)),
    ((2, 3, 5), ()),
    ((), (5,)),
    ((1, 3, 5, 17), (17,)),
    ((2, 1, 5, 1), (3, 1, 7)),
    ((2, 1, 3, 1, 2), (1, 3, 1, 4, 2)),
]
# Ties, the activations' bends, and then enough to fill several vectors and leave a tail.
SWEEP = np.concatenate([np.arange(-7, 7.5, 0.5, dtype=np.float32), floats(102, low=-8, high=8)])
NO_REFERENCE_KERNEL = ["CEIL", "ELU", "ROUND"]


@pytest.mark.parametrize(
    "operator",
    [
        *["ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "GELU", "HARD_SWISH", "LOGISTIC", "NEG", "RELU", "RELU6"],
        *["RELU_0_TO_1", "RELU_N1_TO_1", "ROUND", "SIGN", "SIN", "SQUARE", "TANH"],
    ],
)
def test_unary(operator):
    for x in (SWEEP, floats(2, 1, 3, 5)):
        check(operator, x, reference=operator not in NO_REFERENCE_KERNEL)


@pytest.mark.parametrize("operator", ["LOG", "RSQRT", "SQRT"])
def test_unary_of_positive_numbers(operator):
    check(operator, floats(3, 37, low=0.01, high=50))


@pytest.mark.parametrize("operator", ["ELU", "GELU", "HARD_SWISH", "LOGISTIC", "TANH"])
def test_activations_far_from_zero(operator):
    check(operator, np.float32([-1e4, -200, -90, -20, 0, 20, 90, 200]), reference=operator not in NO_REFERENCE_KERNEL)


@pytest.mark.parametrize("operator", ["ABS", "NEG", "SIGN"])
def test_unary_of_integers(operator):
    check(operator, integers(3, 11))


def test_approximate_gelu():
    check("GELU", SWEEP, approximate=True)


@pytest.mark.parametrize("alpha", [0.0, 0.2, -0.5, 3.0])
def test_leaky_relu(alpha):
    check("LEAKY_RELU", SWEEP, alpha=alpha)


@pytest.mark.parametrize("shape", [(), (5,), (1, 1, 5), (3, 4, 1), (2, 3, 4, 5)], ids=str)
def test_prelu(shape):
    check("PRELU", floats(2, 3, 4, 5), weights(*shape))


@pytest.mark.parametrize(("a", "b"), BROADCASTS, ids=str)
@pytest.mark.parametrize("operator", ["ADD", "DIV", "MAXIMUM", "MINIMUM", "MUL", "SQUARED_DIFFERENCE", "SUB"])
def test_binary_broadcasts(operator, a, b):
    if operator == "SQUARED_DIFFERENCE":  # TFLite stops at four axes.
        a, b = a[-4:], b[-4:]
    check(operator, floats(*a), floats(*b, low=0.5))
    check(operator, weights(*a), floats(*b, low=0.5))
    check(operator, integers(*a), const(integers(*b, low=1)))


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("operator", ["ADD", "DIV", "MUL", "SUB"])
def test_fused_activation(operator, activation):
    check(operator, floats(9, 5, low=-9, high=9), floats(5, low=0.5), activation=activation)
    check(operator, integers(9, 5), integers(5, low=1, high=3), activation=activation)


@pytest.mark.parametrize(("operator", "count"), [("CONCATENATION", 2), ("L2_NORMALIZATION", 1)])
def test_fused_activation_that_tflite_refuses(operator, count):
    operands = [floats(3, 5, seed=i) for i in range(count)]
    apart = Model()
    apart.op("RELU", apart.op(operator, *operands))
    single(operator, *operands, activation="RELU").check_like(apart)


@pytest.mark.parametrize("operator", ["ADD", "MAXIMUM", "MINIMUM", "MUL", "SUB"])
def test_int64_keeps_all_its_bits(operator):
    check(operator, np.int64([2**55 + 1, -(2**55) - 3, 7]), np.int64([3, 5, 2**54 + 1]))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int16, np.int8])
@pytest.mark.parametrize("operator", ["FLOOR_DIV", "FLOOR_MOD"])
def test_floor_division_with_every_sign(operator, dtype):
    check(operator, np.arange(-7, 8, dtype=dtype).reshape(-1, 1), np.array([-3, -1, 1, 2, 5], dtype))


def test_pow():
    check("POW", floats(3, 5, low=0.1), floats(5))
    check("POW", floats(3, 5), 3.0)
    check("POW", integers(3, 5), integers(5, low=0, high=5))


@pytest.mark.parametrize("count", [2, 5])
def test_add_n(count):
    check("ADD_N", *(floats(3, 5, seed=i) for i in range(count)))
    check("ADD_N", *(integers(3, 5, seed=i) for i in range(count)))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
@pytest.mark.parametrize("operator", ["EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"])
def test_comparison(operator, dtype):
    values = np.array([-2, 0, 1, 3] + [np.nan, np.inf] * (dtype == np.float32), dtype)
    check(operator, values.reshape(-1, 1), values, out=bool)


@pytest.mark.parametrize("operator", ["EQUAL", "LOGICAL_AND", "LOGICAL_OR", "NOT_EQUAL"])
def test_logic(operator):
    check(operator, np.array([[False], [True]]), np.array([False, True]))


def test_logical_not():
    check("LOGICAL_NOT", booleans(3, 5))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.uint32])
def test_bitwise_xor(dtype):
    check("BITWISE_XOR", integers(3, 5, low=-999, high=999, dtype=dtype), integers(5, dtype=dtype))


@pytest.mark.parametrize("condition", [(3, 2, 3), (3,), ()], ids=str)
def test_select(condition):
    check("SELECT", booleans(*condition), floats(3, 2, 3), floats(3, 2, 3, seed=1), out=np.float32)


def test_select_v2_broadcasts():
    check("SELECT_V2", booleans(3), floats(3, 2, 3), floats(2, 1), out=np.float32)
    check("SELECT_V2", booleans(4, 1), integers(5), 7, out=np.int32)


CAST_TYPES = ["float32", "int64", "int32", "int16", "uint8", "bool"]


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(CAST_TYPES, 2)))
def test_cast(source, target):
    values = np.array([0, 0.5, 1, 2.75, 127] + [-1.75, -100] * (target != "uint8" or source != "float32"))
    values = values.astype(np.float32 if source == "float32" else np.int64).astype(source)
    check("CAST", values, out=target, in_data_type=source.upper(), out_data_type=target.upper())


def test_dequantize_widens_every_float16():
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    every[np.isnan(every)] = np.nan  # NumPy warns of signalling ones.
    check("DEQUANTIZE", const(every), out=np.float32, tolerance=0)


def test_one_tensor_as_both_operands():
    model = Model()
    x = model.input(floats(3, 5))
    model.op("SUB", model.op("MUL", x, x), x)
    model.check()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_atan2(dtype):
    y, x = np.meshgrid(*[np.array([-2, -0.0, 0, 0.5, np.inf], dtype)] * 2)
    check("ATAN2", y, x)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32])
def test_right_shift(dtype):
    limits = np.iinfo(dtype)
    shifts = np.array([0, 1, 5, limits.bits - 1, limits.bits, 100, max(limits.min, -3)], dtype)
    check("RIGHT_SHIFT", integers(9, 1, low=limits.min, high=limits.max, dtype=dtype), shifts)


def test_bitcast():
    check("BITCAST", floats(2, 3), out=np.uint32)
    check("BITCAST", integers(2, 3), out=np.int16)
    check("BITCAST", integers(3, 4, dtype=np.int8), out=np.int32)


def test_fake_quant_with_a_narrow_range():
    # TFLite declines to run it. By TensorFlow's definition, 3 bits then have 6 steps.
    x = floats(50, low=-3, high=5)
    model = single("FAKE_QUANT", x, min=-2.0, max=4.0, num_bits=3, narrow_range=True)
    check_model(bytes(model), [x], [x.clip(-2, 4).round()])
