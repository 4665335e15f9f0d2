"""Operators that ask for a shape, change it, or make a tensor from one."""

import numpy as np
import pytest

from support.tflite_models import check, const, fed, floats, integers

each_source = pytest.mark.parametrize("given", [const, fed])


@pytest.mark.parametrize("shape", [(), (5,), (2, 1, 3)], ids=str)
def test_shape_and_rank(shape):
    check("SHAPE", floats(*shape), out=np.int32, out_type="INT32")
    check("SHAPE", floats(*shape), out=np.int64, out_type="INT64")
    check("RANK", floats(*shape), out=np.int32)


@pytest.mark.parametrize("shape", [[24], [-1], [4, -1, 2], [1, 2, 1, 3, 1, 4]], ids=str)
def test_reshape(shape):
    x = floats(2, 3, 4)
    check("RESHAPE", x, shape)
    check("RESHAPE", x, fed(shape))
    check("RESHAPE", x, new_shape=shape)


def test_reshape_prefers_its_input_if_that_is_a_list():
    check("RESHAPE", floats(2, 6), [3, 4], new_shape=[4, 3])
    check("RESHAPE", floats(2, 6), [[3, 4]], new_shape=[4, 3])


def test_reshape_to_a_scalar():
    check("RESHAPE", floats(1, 1), [])
    check("RESHAPE", floats(1, 1), new_shape=[0])


def test_reshape_nothing():
    check("RESHAPE", floats(2, 0, 3), [0, 5])
    check("RESHAPE", floats(2, 0, 3), [3, -1])


@pytest.mark.parametrize("axes", [[], [0], [-1, 2], [2, -3]], ids=str)
def test_squeeze(axes):
    check("SQUEEZE", floats(1, 3, 1, 2, 1), squeeze_dims=axes)


@pytest.mark.parametrize("axis", [0, [1], 2, -1, -3, np.int64(1)], ids=repr)
def test_expand_dims(axis):
    check("EXPAND_DIMS", floats(2, 3), axis)


@each_source
@pytest.mark.parametrize("shape", [[3, 1], [3, 5], [2, 3, 4], np.int64([2, 1, 1, 3, 2])], ids=str)
def test_broadcast_to(given, shape):
    check("BROADCAST_TO", floats(3, 1), given(shape))


@each_source
@pytest.mark.parametrize(("a", "b"), [([2, 1, 4], [3, 1]), ([1], [5, 1]), ([], [2]), ([0, 1], [1, 3])], ids=str)
def test_broadcast_args(given, a, b):
    check("BROADCAST_ARGS", given(a), fed(b))


@each_source
@pytest.mark.parametrize("value", [np.float32(2.5), np.int64(-3), np.True_], ids=repr)
def test_fill(given, value):
    check("FILL", given([2, 1, 3]), fed(value), out=value.dtype)
    check("FILL", fed(np.int64([4])), given(value), out=value.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_zeros_like(dtype):
    check("ZEROS_LIKE", integers(2, 3, dtype=dtype))


@each_source
@pytest.mark.parametrize("bounds", [(0, 5, 1), (2, 11, 3), (7, -2, -4), (3, 3, 1), (0.5, 2.0, 0.4), (1.0, -1.0, -0.25)])
def test_range(given, bounds):
    check("RANGE", *map(given, bounds))


@each_source
@pytest.mark.parametrize("axis", [-1, 0, 1, 2])
def test_one_hot(given, axis):
    check("ONE_HOT", integers(3, 5, low=-1, high=4), given(4), 2.5, -1.0, out=np.float32, axis=axis)
    check("ONE_HOT", integers(3, 5, low=0, dtype=np.int64), given([7]), given([1]), 0, out=np.int32, axis=axis)
