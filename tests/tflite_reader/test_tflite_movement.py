"""Operators that join, pad, repeat or reorder tensors."""

import itertools

import numpy as np
import pytest

from support.tflite_models import booleans, check, const, fed, floats, integers, single, weights

each_source = pytest.mark.parametrize("given", [const, fed])


@pytest.mark.parametrize("order", [*itertools.permutations(range(3)), (-1, 0, -2)], ids=str)
def test_transpose(order):
    check("TRANSPOSE", floats(3, 10, 17), order)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int16, np.int64])
def test_transpose_of_other_widths(dtype):
    check("TRANSPOSE", integers(2, 3, 1, 4, 5, low=-1, high=1, dtype=dtype), [4, 2, 0, 3, 1])


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
def test_concatenation(axis):
    first, empty, last = (np.moveaxis(floats(size, 3, 4), 0, axis).copy() for size in (2, 0, 5))
    check("CONCATENATION", first, const(empty), last, const(first), axis=axis)


def test_concatenation_of_other_types():
    check("CONCATENATION", integers(2, 3, dtype=np.int64), integers(2, 1, dtype=np.int64), axis=1)
    check("CONCATENATION", booleans(2, 3), booleans(1, 3))


def test_concatenation_of_scalars():
    operands = integers(), 7, fed(3)
    single("CONCATENATION", *operands).check_like(single("PACK", *operands, values_count=3))


def test_concatenation_of_one():
    check("CONCATENATION", floats(2, 3), axis=1)


@pytest.mark.parametrize(("shape", "axis"), [((), 0), ((2, 3), 0), ((2, 3), 1), ((2, 3), 2), ((2, 3), -1), ((4,), -2)])
def test_pack(shape, axis):
    check("PACK", floats(*shape), weights(*shape), floats(*shape, seed=1), values_count=3, axis=axis)
    check("PACK", integers(*shape), values_count=1, axis=axis)


@each_source
@pytest.mark.parametrize("repeats", [[1, 1, 1], [2, 1, 3], [1, 4, 1], np.int64([3, 2, 2])], ids=str)
def test_tile(given, repeats):
    check("TILE", floats(2, 1, 3), given(repeats))


@each_source
@pytest.mark.parametrize(
    "margins",
    [[[2, 3]], [[0, 0], [0, 0]], [[0, 0], [1, 2], [3, 0], [0, 0]], [[1, 0], [0, 1], [0, 0], [2, 5]], [[1, 1]] * 5],
    ids=str,
)
def test_pad(given, margins):
    x = floats(*(2, 3, 4, 3, 2)[: len(margins)])
    check("PAD", x, given(margins))
    check("PADV2", x, given(np.int64(margins)), given(-7.5))


def test_pad_integers():
    check("PADV2", integers(2, 3), [[1, 0], [2, 1]], [4])
    check("PAD", integers(2, 3, dtype=np.int64), [[1, 0], [2, 1]])


@each_source
@pytest.mark.parametrize(("mode", "reach"), [("REFLECT", 0), ("SYMMETRIC", 1)])
def test_mirror_pad(given, mode, reach):
    check("MIRROR_PAD", floats(2, 3, 5), given([[0, 1], [2 + reach, 1], [2, 4 + reach]]), mode=mode)


@pytest.mark.parametrize("block", [1, 2, 3])
def test_between_space_and_depth(block):
    check("SPACE_TO_DEPTH", floats(2, 6, 12, 5), block_size=block)
    check("DEPTH_TO_SPACE", floats(2, 3, 2, 72), block_size=block)


@each_source
@pytest.mark.parametrize(
    ("size", "block", "margins"),
    [((4, 6), [2, 3], [[0, 0], [0, 0]]), ((5, 3), [3, 2], [[1, 3], [0, 1]]), ((7,), [4], [[2, 3]])],
    ids=str,
)
def test_between_space_and_batch(given, size, block, margins):
    check("SPACE_TO_BATCH_ND", floats(2, *size, 3), block, given(margins))
    check("BATCH_TO_SPACE_ND", floats(12, *size, 3), block, given(margins))
