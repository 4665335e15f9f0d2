"""Reductions and normalisations."""

import numpy as np
import pytest

from support.tflite_models import booleans, check, const, fed, floats, integers

NUMERIC = ["MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM"]
each_axes = pytest.mark.parametrize("axes", [[1, 2], [-1], 0, [3, 0], [1, -3, 1], [0, 1, 2, 3], []], ids=str)
each_keep = pytest.mark.parametrize("keep", [False, True])


@pytest.mark.parametrize("operator", NUMERIC)
@each_axes
@each_keep
def test_reduce(operator, axes, keep):
    check(operator, floats(2, 3, 4, 5, low=-0.5), axes, keep_dims=keep)


@pytest.mark.parametrize("operator", ["REDUCE_ALL", "REDUCE_ANY"])
@each_axes
@each_keep
def test_reduce_booleans(operator, axes, keep):
    check(operator, booleans(2, 3, 1, 2), axes, keep_dims=keep)


@pytest.mark.parametrize("operator", NUMERIC)
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_reduce_integers(operator, dtype):
    check(operator, integers(7, 3, 5, dtype=dtype), [1])


@pytest.mark.parametrize("operator", NUMERIC)
def test_reduce_along_axes_that_are_an_input(operator):
    check(operator, floats(2, 3, 4), fed([2, 0]), keep_dims=True)


@pytest.mark.parametrize("operator", NUMERIC)
def test_reduce_a_scalar(operator):
    check(operator, floats(), [])


@pytest.mark.parametrize("operator", ["REDUCE_PROD", "SUM"])
def test_reduce_an_empty_axis(operator):
    check(operator, floats(2, 0, 3), [1])


@pytest.mark.parametrize("operator", ["ARG_MAX", "ARG_MIN"])
@pytest.mark.parametrize("axis", [0, [1], -1, np.int64(2)], ids=repr)
@pytest.mark.parametrize("out", ["INT32", "INT64"])
def test_arg_reduce_takes_the_first_of_equals(operator, axis, out):
    for dtype in (np.float32, np.int32, np.uint8):
        check(operator, integers(3, 5, 19, low=0, high=3, dtype=dtype), axis, out=out, output_type=out)


@pytest.mark.parametrize("shape", [(1,), (37,), (3, 10), (2, 3, 5), (2, 1, 3, 21)], ids=str)
@pytest.mark.parametrize("beta", [1.0, 0.3, 4.0])
def test_softmax(shape, beta):
    check("SOFTMAX", floats(*shape), beta=beta)


@pytest.mark.parametrize("shape", [(37,), (3, 10), (2, 1, 3, 21)], ids=str)
def test_log_softmax(shape):
    check("LOG_SOFTMAX", floats(*shape))


def test_softmax_of_large_logits():
    x = floats(4, 19, low=-500, high=500)
    check("SOFTMAX", x, beta=1.0)
    check("LOG_SOFTMAX", x)


@pytest.mark.parametrize("x", [floats(7), floats(2, 3, 2, 9), floats(3, 4) * 1e-8, floats(2, 3) * 0])
def test_l2_normalization(x):
    check("L2_NORMALIZATION", x)


@pytest.mark.parametrize(
    ("radius", "bias", "alpha", "beta"),
    [(2, 1.0, 1e-2, 0.75), (0, 2.0, 1.0, 0.5), (20, 0.5, 4.0, 1.0), (1, 9.0, 0.3, 0.2)],
)
def test_local_response_normalization(radius, bias, alpha, beta):
    # The reference kernel's window stops one channel short of the usual kernel's and TensorFlow's.
    options = {"radius": radius, "bias": bias, "alpha": alpha, "beta": beta}
    check("LOCAL_RESPONSE_NORMALIZATION", floats(2, 3, 2, 13), reference=False, **options)


@pytest.mark.parametrize(
    "x", [floats(3, 4, 5), integers(3, 4, 5), integers(3, 4, 5, dtype=np.int64)], ids=lambda x: x.dtype
)
def test_cumsum(x):
    check("CUMSUM", x, 0, reference=False)
    check("CUMSUM", x, 1, exclusive=True, reference=False)
    check("CUMSUM", x, -1, reverse=True, reference=False)
    check("CUMSUM", x, -2, exclusive=True, reverse=True, reference=False)


@pytest.mark.parametrize("function", ["ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"])
@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int64])
def test_reduce_window(function, dtype):
    x = integers(3, 8, 9, low=-1, high=2).astype(dtype) * integers(3, 8, 9, low=0, high=4).astype(dtype)
    start = const(dtype(function != "ANY"))
    for window in [([1, 2, 3], [1, 2, 3], [1, 1, 1]), ([2, 1, 2], [1, 3, 2], [2, 1, 3])]:
        check(
            "REDUCE_WINDOW",
            x,
            start,
            *(const(np.int64(part)) for part in window),
            reduce_function=function,
            reference=False,
        )
