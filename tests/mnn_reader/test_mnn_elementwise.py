import numpy as np
import pytest

import tercel
from support.mnn_models import Net, with_unknown_value

RNG = np.random.default_rng(0)
REALS = RNG.uniform(-3, 3, (2, 5, 3, 4)).astype(np.float32)
INTEGERS = RNG.integers(-9, 10, (2, 5, 3, 4), np.int32)
FOR_ALL_NUMBERS = ["ADD", "SUB", "MUL", "REALDIV", "MINIMUM", "MAXIMUM", "FLOORDIV", "FLOORMOD", "MOD"]
FOR_ALL_NUMBERS += ["SquaredDifference", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "EQUAL", "NOTEQUAL"]


def binary(net, kind, x, y, **fields):
    return net.op("BinaryOp", [x, y], "BinaryOp", opType=kind, **fields)


def check_binary(kind, x, y, expected=None, tolerance=1e-5, **fields):
    net = Net()
    net.check(binary(net, kind, net.input(x), net.input(y), **fields), expected=expected, tolerance=tolerance)


@pytest.mark.parametrize("kind", FOR_ALL_NUMBERS)
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_binary_kinds_for_all_numbers(kind, dtype):
    x, y = INTEGERS.astype(dtype), np.array([[-4], [2], [3]], dtype)
    # MNN's vector kernel finds -3.0 less than -4.0.
    check_binary(kind, x, y, [np.int32(x < y)] if (kind, dtype) == ("LESS", np.float32) else None)


@pytest.mark.parametrize(
    ("kind", "x", "y"),
    [
        ("POW", np.abs(REALS), REALS[0]),
        ("POW", INTEGERS, np.int32([0, 1, 2, 3])),
        ("ATAN2", REALS, REALS[::-1].copy()),
        *((kind, INTEGERS // 4, INTEGERS[0] // 4) for kind in ("LOGICALOR", "LOGICALXOR")),
        *((kind, INTEGERS, INTEGERS[0]) for kind in ("BITWISE_AND", "BITWISE_OR", "BITWISE_XOR")),
        *((kind, INTEGERS, np.int32([0, 1, 2, 7])) for kind in ("LEFTSHIFT", "RIGHTSHIFT")),
    ],
)
def test_binary_kinds_for_some_numbers(kind, x, y):
    check_binary(kind, x, y)


def test_mul_silu_gates_the_first_input():
    check_binary("MUL_SILU", REALS, REALS[::-1].copy(), tolerance=1e-4)  # MNN's exponential is rough.


@pytest.mark.parametrize(("kind", "function"), [("DIV", np.divide), ("MAX_TEMP", np.maximum), ("MIN_TEMP", np.minimum)])
def test_binary_kinds_without_a_kernel_in_mnn(kind, function):
    check_binary(kind, REALS, REALS[0], [function(REALS, REALS[0])])


@pytest.mark.parametrize("x", [REALS, INTEGERS])
def test_binary_with_an_activation(x):
    check_binary("SUB", x, x[::-1].copy(), activationType=1)


def test_a_binary_result_has_the_layout_of_the_larger_rank():
    net = Net()
    y = binary(net, "SUB", net.constant(np.float32(2), "NCHW"), net.input(REALS, "NHWC"))
    net.check(net.op("ConvertTensor", [y], "TensorConvertInfo", dest="NCHW"))


def check_unary(kind, x, expected=None, tolerance=1e-5, **fields):
    net = Net()
    net.check(
        net.op("UnaryOp", [net.input(x)], "UnaryOp", opType=kind, **fields), expected=expected, tolerance=tolerance
    )


@pytest.mark.parametrize(
    ("kind", "x"),
    [
        *((kind, REALS) for kind in ("ABS", "NEG", "FLOOR", "CEIL", "SQUARE", "SIN", "COS", "TAN", "ATAN", "SIGN")),
        *((kind, REALS) for kind in ("RECIPROCAL", "BNLL", "SINH", "ASINH", "COSH", "ERF", "ERFC", "GELU_STANDARD")),
        *((kind, np.abs(REALS)) for kind in ("SQRT", "RSQRT", "LOG", "LOG1P")),
        *((kind, REALS / 3) for kind in ("ASIN", "ACOS", "ATANH", "ERFINV")),
        *((kind, INTEGERS) for kind in ("ABS", "NEG", "SQUARE", "SIGN")),
        ("ACOSH", np.abs(REALS) + 1),
        ("HARDSWISH", REALS * 2),
        ("ROUND", np.float32([-2.5, -0.5, 0.49999997, 0.5, 1.5, 2.5, 2.6])),
    ],
)
def test_unary_kinds(kind, x):
    check_unary(kind, x)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


APPROXIMATED = {
    "EXP": np.exp,
    "EXPM1": np.expm1,
    "SIGMOID": sigmoid,
    "TANH": np.tanh,
    "SILU": lambda x: x * sigmoid(x),
    "GELU": lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
}


@pytest.mark.parametrize("kind", APPROXIMATED)
def test_unary_kinds_that_mnn_approximates(kind):
    check_unary(kind, REALS, tolerance=1e-3)
    check_unary(kind, REALS, [APPROXIMATED[kind](REALS)])


def test_erfinv_at_its_ends():
    """MNN gives the largest float for both 1 and -1. These are SciPy's values."""
    x = np.float32([-1, 1, 0, 1 - 2**-24, 2])
    check_unary("ERFINV", x, [np.float32([-np.inf, np.inf, 0, 3.8325069, np.nan])])


def test_a_unary_table_replaces_the_function_on_int8():
    table, x = RNG.integers(-127, 128, 255, np.int8), np.int8([-128, -127, 0, 5, 127])
    check_unary("TANH", x, [table[[0, 0, 127, 132, 254]]], tableInt8=table)


@pytest.mark.parametrize(
    ("kind", "coefficients"), [("PROD", []), ("SUM", []), ("MAXIMUM", []), ("SUB", []), ("SUM", [3]), ("SUM", [1, 0])]
)
def test_eltwise(kind, coefficients):
    net = Net()
    terms = [net.input(np.roll(REALS, shift), "NC4HW4") for shift in range(2 if coefficients else 3)]
    net.check(net.op("Eltwise", terms, "Eltwise", type=kind, coeff=coefficients))


def test_eltwise_weighs_a_sum_as_caffe_does_where_mnn_gives_up():
    net = Net()
    y = net.op("Eltwise", [net.input(REALS), net.input(REALS**2)], "Eltwise", type="SUM", coeff=[0.5, -2])
    net.check(y, expected=[0.5 * REALS - 2 * REALS**2])


@pytest.mark.parametrize(
    ("kind", "table", "fields", "tolerance"),
    [
        ("ReLU", None, {}, 0),
        ("ReLU", "Relu", {"slope": 0.25}, 0),
        ("ReLU6", None, {}, 0),
        ("ReLU6", "Relu6", {"minValue": -1, "maxValue": 2}, 0),
        ("ReLU6", "Relu6", {"minValue": -1, "maxValue": float(np.finfo(np.float32).max)}, 0),
        ("Threshold", "ELU", {"alpha": 0.5}, 0),
        ("ELU", "ELU", {"alpha": 0.7}, 1e-4),
        ("Selu", "Selu", {"scale": 1.05, "alpha": 1.67}, 1e-4),
        ("Sigmoid", None, {}, 1e-4),
        ("TanH", None, {}, 1e-4),
    ],
)
def test_activations(kind, table, fields, tolerance):
    net = Net()
    net.check(net.op(kind, [net.input(REALS * 3, "NC4HW4")], table, **fields), tolerance=tolerance)


def test_select_broadcasts_and_takes_any_number_as_a_condition():
    net = Net()
    x, fallback = net.input(REALS), net.constant(np.float32(7))
    conditions = [net.input(INTEGERS[0, 0] // 4), binary(net, "LESS", x, net.constant(np.float32(0)))]
    net.check(*(net.op("Select", [condition, x, fallback]) for condition in conditions))


@pytest.mark.parametrize(
    ("x", "target"),
    [
        *((REALS, target) for target in ("DT_INT32", "DT_INT64", "DT_INT8", "DT_DOUBLE")),
        *((INTEGERS * 30, target) for target in ("DT_FLOAT", "DT_BOOL", "DT_UINT8", "DT_INT8")),
        (np.trunc(np.abs(REALS)), "DT_BOOL"),
        (INTEGERS.astype(np.uint8), "DT_FLOAT"),
    ],
)
def test_cast(x, target):
    net = Net()
    y = net.op("Cast", [net.input(x)], "CastParam", dstT=target)
    net.check(net.op("Cast", [y], "CastParam", dstT="DT_INT32") if "8" in target else y)  # MNN can't hand out int8.


def test_cast_like():
    net = Net()
    net.check(net.op("CastLike", [net.input(REALS), net.constant(np.int32([1]))]), expected=[REALS.astype(np.int32)])


@pytest.mark.parametrize(
    ("kind", "fields", "complaint"),
    [
        ("BinaryOp", {"activationType": 2}, "BinaryOp with activation 2"),
        ("Eltwise", {"type": "PROD", "coeff": [2, 3]}, "Eltwise with coefficients on anything but a sum"),
        ("Eltwise", {"type": "SUM", "coeff": [1, 2, 3]}, "Eltwise #1 'op1': expected a coefficient for each of its 2"),
    ],
)
def test_refuses(kind, fields, complaint):
    net = Net()
    x = net.input(REALS)
    with pytest.raises(tercel.Error, match=complaint):
        tercel.load(net.build(net.op(kind, [x, x], kind, **fields)))


@pytest.mark.parametrize(
    ("kind", "table", "field", "known"),
    [
        ("BinaryOp", "BinaryOp", "opType", ["SUB", "MUL"]),
        ("UnaryOp", "UnaryOp", "opType", ["NEG", "CEIL"]),
        ("Eltwise", "Eltwise", "type", ["SUM", "SUB"]),
        ("Reduction", "ReductionParam", "operation", ["MEAN", "PROD"]),
    ],
)
def test_refuses_an_unknown_kind(kind, table, field, known):
    def build(name):
        net = Net()
        return net.build(net.op(kind, [net.input(INTEGERS)] * 2, table, **{field: name}))

    with pytest.raises(tercel.Error, match=f"{kind} with kind 99"):
        tercel.load(with_unknown_value(*map(build, known)))
