"""Compiled elementwise operators against the reference kernels, on ordinary and on extreme values."""

import numpy as np
import pytest
from onnx import TensorProto

from support.compiled import check_compiled, check_network, command
from support.onnx_models import Network, random
from support.tflite_models import Model, fed, floats, result
from support.tflite_quantized import I8, I16, U8, Draw

EXTREMES = [0, -0.0, 0.5, -0.5, 1, -1, 2.5, 1e-30, -1e-30, 20, -20, 1e30, -1e30, np.inf, -np.inf, np.nan]


def spread(dtype=np.float32):
    return np.concatenate([EXTREMES, 3 * random(21)]).astype(dtype)


def bounded(net, y):
    """The tolerance is relative to an output's largest value, which would hide errors in all the others."""
    return net.add("Clip", y, np.float32(-50), np.float32(50))


def test_float_functions(build_dir, tmp_path):
    net = Network()
    x = net.input(spread())
    names = """Abs Neg Sign Floor Ceil Round Reciprocal Sqrt Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh
        Atanh Erf Tanh Sigmoid Softplus Gelu Elu LeakyRelu HardSigmoid HardSwish Mish"""
    outputs = [bounded(net, net.add(name, x)) for name in names.split()]
    outputs.append(bounded(net, net.add("Gelu", x, approximate="tanh")))
    deep = net.input(random(19))
    for _ in range(12):
        deep = net.add("Mul", net.add("Tanh", deep), net.add("Exp", net.add("Neg", net.add("Abs", deep))))
    half, double = net.input(random(9, dtype=np.float16)), net.input(random(9, dtype=np.float64))
    others = [net.add("Sqrt", net.add("Abs", half)), net.add("Erf", double), net.add("Softplus", double)]
    check_network(build_dir, tmp_path, net, [*outputs, deep, *others])


def test_an_operator_with_the_name_of_a_halide_intrinsic(build_dir, tmp_path):
    """In a pipeline of its own, since Halide numbers a name from its second use in a process."""
    net = Network()
    x = net.add("Mul", net.input(random(19)), net.input(random(19, seed=1)))
    check_network(build_dir, tmp_path, net, [net.add("Mul", net.add("Tanh", x), net.add("Round", net.add("Abs", x)))])


def test_float_pairs_and_casts(build_dir, tmp_path):
    net = Network()
    a, b = net.input(spread()[:, None]), net.input(spread())
    outputs = [bounded(net, net.add(name, a, b)) for name in ("Sub", "Div", "Pow", "Max", "Min")]
    outputs += [bounded(net, net.add("Mod", a, b, fmod=1)), net.add("Where", net.add("LessOrEqual", a, b), a, b)]
    outputs += [net.add("Xor", net.add("Equal", a, b), net.add("Not", net.add("Less", a, b)))]
    outputs += [
        net.add("Cast", b, to=getattr(TensorProto, to)) for to in ("INT8", "UINT32", "INT64", "BOOL", "FLOAT16")
    ]
    # Through the nearest float32, the first would round the wrong way.
    doubles = net.input(np.array([1 + 2**-11 + 2**-40, 1e300, -3.3, 1e-300]))
    outputs += [net.add("Cast", doubles, to=TensorProto.FLOAT16), net.add("Mod", doubles, np.float64(0.7), fmod=1)]
    check_network(build_dir, tmp_path, net, outputs)


@pytest.mark.parametrize("dtype", [np.int32, np.uint64])
def test_integers_wrap(build_dir, tmp_path, dtype):
    net, limits = Network(), np.iinfo(dtype)
    values = np.concatenate([np.array([limits.min, limits.max], dtype), np.array([1, -1, 2, -7, 31, 64]).astype(dtype)])
    a, b = net.input(values[:, None]), net.input(values[values != 0])
    outputs = [net.add(name, a, b) for name in ("Add", "Mul", "Div", "Mod", "Pow", "Max", "BitwiseXor")]
    outputs += [net.add("Mod", a, b, fmod=1), net.add("Cast", a, to=TensorProto.INT8)]
    outputs += [net.add(name, a) for name in ("Abs", "Sign", "BitwiseNot")]
    distances = net.input(np.array([0, 1, 31, 32, 63, 64, 200], dtype))
    outputs += [net.add("BitShift", a, distances, direction=direction) for direction in ("LEFT", "RIGHT")]
    check_network(build_dir, tmp_path, net, outputs)


def test_data_that_the_reference_refuses_fails_the_run(build_dir, tmp_path):
    net = Network()
    x, divisor, exponent, index = (net.input(np.int32(values)) for values in ([0, 5, 7], [1, 2, 3], [2, -1, 1], [-3]))
    outputs = [net.add("Div", x, divisor), net.add("Pow", x, exponent), net.add("Gather", x, index)]
    compiled = check_network(build_dir, tmp_path, net, outputs)
    for name, values, complaint in [
        (divisor, [1, 0, 3], "integer division by zero"),
        (exponent, [-2, 1, 1], "integer division by zero"),
        (index, [3], "the index 3 is out of range for a size of 3"),
    ]:
        np.savez(tmp_path / "bad.npz", **net.feeds | {name: np.int32(values)})
        done = command(build_dir, "run", compiled, tmp_path / "bad.npz")
        assert (done.returncode, complaint in done.stderr) == (1, True), done.stderr


def test_fixed_point_operators(build_dir, tmp_path):
    model = Model()
    for dtype in (I8, U8, I16):
        draw, zero = Draw(dtype, 3), 0 if dtype == I16 else 11
        a, b = fed(draw.values(5, 1, 23), scale=0.02, zero_point=zero), fed(draw.values(4, 23), scale=0.07)
        for operator, scale in (("ADD", 0.05), ("MUL", 0.09 if dtype != I16 else 30)):
            model.op(operator, a, b, out=result(dtype, scale=scale, zero_point=zero))
        model.op("QUANTIZE", a, out=result(I8, scale=0.013, zero_point=-4))
        model.op("DEQUANTIZE", a, out=np.float32)
    model.op("TANH", fed(Draw(I8, 4).values(70), scale=0.03), out=result(I8, scale=1 / 128))
    model.op("QUANTIZE", np.append(floats(40), spread()), out=result(I8, scale=1.0, zero_point=3))
    check_compiled(build_dir, tmp_path, bytes(model), model.samples)


def test_operators_between_quantize_and_dequantize(build_dir, tmp_path):
    net, draw = Network(), Draw(U8, 5)
    a, b = (
        net.add("DequantizeLinear", net.input(draw.values(3, 37)), np.float32(s), np.uint8(99)) for s in (0.5, 0.25)
    )
    outputs = [net.add("QuantizeLinear", net.add(name, a, b), np.float32(1), np.uint8(120)) for name in ("Add", "Mul")]
    scales, zeros = np.float32([0.5, 1, 3]), np.int8([-100, 0, 9])
    outputs.append(net.add("QuantizeLinear", net.input(np.tile(spread(), (3, 1))), scales, zeros, axis=0))
    check_network(build_dir, tmp_path, net, outputs)
