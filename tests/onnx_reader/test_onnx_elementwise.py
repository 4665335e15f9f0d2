"""Arithmetic, activations, comparisons, logic and casts, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto

from support.compare import check_model
from support.onnx_models import Weight, check_node, random, single_node

SPECIAL = np.array([np.nan, np.inf, -np.inf, 0, -1.5, 3e38], np.float32)


@pytest.mark.parametrize(
    "op_type",
    [
        *("Abs", "Ceil", "Cos", "Cosh", "Elu", "Celu", "Erf", "Exp", "Floor", "Gelu", "HardSigmoid", "HardSwish"),
        *("Identity", "LeakyRelu", "Mish", "Neg", "Reciprocal", "Relu", "Round", "Selu", "Shrink", "Sigmoid", "Sign"),
        *("Sin", "Sinh", "Softplus", "Softsign", "Tan", "Tanh", "ThresholdedRelu"),
    ],
)
def test_unary(op_type):
    check_node(op_type, 2 * random(3, 5, 7))


@pytest.mark.parametrize("op_type", ["Log", "Sqrt"])
def test_unary_of_positive_numbers(op_type):
    check_node(op_type, np.abs(random(3, 37)))


def test_sinh_keeps_its_precision_near_zero():
    check_node("Sinh", 1e-6 * random(20))


@pytest.mark.parametrize(
    ("op_type", "attributes"),
    [
        ("Celu", {"alpha": 2.5}),
        ("Clip", {"opset": 7, "min": -0.5, "max": 0.25}),
        ("Clip", {"opset": 10, "max": 0.25}),
        ("Elu", {"alpha": 0.3}),
        ("Gelu", {"approximate": "tanh"}),
        ("HardSigmoid", {"alpha": 0.7, "beta": 0.1}),
        ("LeakyRelu", {"alpha": 1.5}),
        ("Selu", {"alpha": 0.5, "gamma": 3.0}),
        ("Shrink", {"bias": 0.25, "lambd": 1.0}),
        ("Swish", {"opset": 24}),
        ("Swish", {"opset": 24, "alpha": 1.7}),
        ("ThresholdedRelu", {"alpha": -0.5}),
    ],
)
def test_activation_attributes(op_type, attributes):
    check_node(op_type, 2 * random(4, 19), **attributes)


@pytest.mark.parametrize("wrap", [np.asarray, Weight], ids=["fed", "stored"])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("bounds", [(-1, 1), (None, 1), (0, None), (None, None), (1, -1)])
def test_clip(bounds, dtype, wrap):
    limits = [None if bound is None else wrap(np.array(bound, dtype)) for bound in bounds]
    check_node("Clip", 2 * random(5, 9, dtype=dtype), *limits)


def test_clip_keeps_large_integers_exact():
    check_node("Clip", np.array([0, 2**62]), Weight(np.array(2**53 + 1)), Weight(np.array(2**60 + 1)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize(
    "op_type", ["Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]
)
def test_binary_broadcasts(op_type, dtype):
    divisor = random(4, 1, dtype=dtype)
    divisor[divisor == 0] = 3
    check_node(op_type, random(2, 1, 5, dtype=dtype), divisor)


@pytest.mark.parametrize("op_type", ["Sum", "Mean", "Max", "Min"])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_variadic(op_type, count):
    check_node(op_type, *[random(2, 3, 4), random(4), random(3, 1)][:count])


@pytest.mark.parametrize(("dtype", "fmod"), [(np.int32, 0), (np.int32, 1), (np.float32, 1)])
def test_mod(dtype, fmod):
    check_node("Mod", random(9, 4, dtype=dtype), np.array([3, -3, 2, -5], dtype), fmod=fmod)


@pytest.mark.parametrize("base", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("exponent", [np.float32, np.int64])
def test_pow_mixes_types(base, exponent):
    check_node("Pow", np.array([[1], [2], [7]], base), np.array([0, 0.5, 2, 3]).astype(exponent))


@pytest.mark.parametrize("slope_shape", [(), (5,), (3, 1, 1), (1, 3, 4, 5)])
def test_prelu(slope_shape):
    check_node("PRelu", random(2, 3, 4, 5), Weight(random(*slope_shape)))


@pytest.mark.parametrize(("prefix", "dtype"), [("", np.bool_), ("Bitwise", np.int16), ("Bitwise", np.uint8)])
def test_logic(prefix, dtype):
    check_node(prefix + "Not", random(3, 8, dtype=dtype))
    for op_type in ("And", "Or", "Xor"):
        check_node(prefix + op_type, random(3, 8, dtype=dtype), random(8, dtype=dtype))


def test_where():
    check_node("Where", random(3, 1, dtype=np.bool_), random(2, 1, 4), random(4))


def test_is_nan():
    check_node("IsNaN", SPECIAL)


@pytest.mark.parametrize("negative", [0, 1])
@pytest.mark.parametrize("positive", [0, 1])
def test_is_inf(negative, positive):
    check_node("IsInf", SPECIAL, detect_negative=negative, detect_positive=positive)


@pytest.mark.parametrize("source", [np.float32, np.float16, np.int64, np.bool_])
@pytest.mark.parametrize("target", ["FLOAT", "FLOAT16", "DOUBLE", "INT8", "INT32", "BOOL"])
def test_cast(source, target):
    check_node("Cast", random(6, 7, dtype=source), to=TensorProto.DataType.Value(target))


def test_cast_like():
    check_node("CastLike", 4 * random(3, 4), random(1, dtype=np.int32))


def test_dropout_is_the_identity():
    check_node("Dropout", random(2, 3), opset=7, ratio=0.9)
    check_node("Dropout", random(2, 3), np.float32(0.9), Weight(np.array(False)), outputs=2, seed=3)


def test_old_dropout_has_a_mask_of_its_input_type():
    model, feeds = single_node("Dropout", random(2, 3), opset=9, outputs=2)
    check_model(model.SerializeToString(), feeds, [feeds["x0"], np.ones((2, 3), np.float32)])
