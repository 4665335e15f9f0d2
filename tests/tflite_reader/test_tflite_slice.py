"""Operators that take parts of a tensor."""

import numpy as np
import pytest

from support.compare import check_model
from support.tflite_models import check, const, fed, floats, integers, single, weights

each_source = pytest.mark.parametrize("given", [const, fed])


@each_source
@pytest.mark.parametrize(
    ("begin", "size"),
    [([0, 0, 0], [3, 4, 5]), ([1, 2, 3], [2, 1, 2]), ([2, 0, 1], [-1, -1, 3]), ([0, 4, 0], [1, -1, 0])],
    ids=str,
)
def test_slice(given, begin, size):
    check("SLICE", floats(3, 4, 5), given(begin), given(size))
    check("SLICE", integers(3, 4, 5), given(np.int64(begin)), np.int64(size))


def subscript_operands(subscripts):
    """The lists and masks of STRIDED_SLICE for a Python subscript."""
    entries, masks = (
        [],
        dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0),
    )
    for i, item in enumerate(subscripts):
        if isinstance(item, slice):
            # What a mask hides must not matter.
            entries.append(
                (2 if item.start is None else item.start, 1 if item.stop is None else item.stop, item.step or 1)
            )
            masks["begin_mask"] |= (item.start is None) << i
            masks["end_mask"] |= (item.stop is None) << i
        elif isinstance(item, int):
            entries.append((item, item + 1, 1))
            masks["shrink_axis_mask"] |= 1 << i
        else:
            entries.append((0, 0, 1))
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= 1 << i
    return list(zip(*entries, strict=True)), masks


@each_source
@pytest.mark.parametrize(
    "subscripts",
    [
        np.s_[:, :, :],
        np.s_[1:3, :2, 2:],
        np.s_[::2, 1:4:2, ::3],
        np.s_[::-1, 3:0:-2, :1:-1],
        np.s_[-3:-1, -99:99, 99:-99:-1],
        np.s_[2:1, :, :],
        np.s_[1, :, -1],
        np.s_[-2, 0, 3],
        np.s_[1:, 2],
        np.s_[..., 1:3],
        np.s_[1, ..., ::-2],
        np.s_[None, 1:, None, 2],
        np.s_[0, None, ...],
        np.s_[..., None, 1],
    ],
    ids=str,
)
def test_strided_slice(given, subscripts):
    lists, masks = subscript_operands(subscripts)
    check("STRIDED_SLICE", floats(4, 5, 6), *map(given, lists), **masks)


def test_masked_index_is_the_first():
    check("STRIDED_SLICE", floats(5, 2), [2], [3], [1], begin_mask=1, shrink_axis_mask=1)


def random_subscript(rng, size):
    if rng.random() < 0.25:
        return int(rng.integers(-size, size))
    start, stop = (None if rng.random() < 0.3 else int(rng.integers(-size - 2, size + 3)) for _ in range(2))
    return slice(start, stop, int(rng.choice([-3, -1, 1, 1, 2])))


@pytest.mark.parametrize("seed", range(4))
def test_strided_slice_is_numpys(seed):
    # That is TensorFlow's meaning too. TFLite strays from it where an ellipsis stands for no axis.
    rng = np.random.default_rng(seed)
    x = floats(4, 5, 6)
    for _ in range(40):
        subscripts = [random_subscript(rng, size) for size in x.shape]
        if rng.random() < 0.5:
            first = rng.integers(3)
            subscripts[first : first + rng.integers(2)] = [...]
        if rng.random() < 0.5:
            subscripts.insert(rng.integers(4), None)
        lists, masks = subscript_operands(subscripts)
        check_model(bytes(single("STRIDED_SLICE", x, *lists, **masks)), [x], [x[*subscripts]])


@each_source
@pytest.mark.parametrize(
    ("begin", "length", "stride", "masks"),
    [
        (1, 3, 1, {}),
        (-4, 2, 1, {}),
        (5, -3, -1, {}),
        (-1, -4, -2, {}),
        (3, 2, 1, {"begin_mask": 1}),
        (3, -2, -1, {"begin_mask": 1}),
        (3, 1, 1, {"shrink_axis_mask": 1}),
        (-99, 3, 1, {}),
        (99, -3, -1, {}),
    ],
    ids=str,
)
def test_strided_slice_whose_end_is_an_offset(given, begin, length, stride, masks):
    # TFLite needs constants here.
    twin = single("STRIDED_SLICE", floats(7), [begin], [length], [stride], offset=True, **masks)
    single("STRIDED_SLICE", floats(7), given([begin]), given([length]), [stride], offset=True, **masks).check_like(twin)


@pytest.mark.parametrize(
    ("begin", "length", "stride", "taken"),
    [(2, 99, 2, [2, 4, 6]), (99, 3, 1, []), (2, -3, -1, [2, 1, 0]), (2, -5, 1, [])],
)
def test_offset_stops_at_the_edge(begin, length, stride, taken):
    # TFLite leaves these results unwritten.
    x = floats(7)
    check_model(bytes(single("STRIDED_SLICE", x, [begin], [length], [stride], offset=True)), [x], [x[taken]])


@each_source
@pytest.mark.parametrize("axes", [[0], [-1], [1, 2], [0, 1, 2]], ids=str)
def test_reverse(given, axes):
    check("REVERSE_V2", floats(2, 3, 5), given(axes))


@pytest.mark.parametrize(("axis", "count"), [(0, 2), (1, 1), ([1], 3), (-1, 4), (2, 72)])
def test_split(axis, count):
    check("SPLIT", axis, floats(2, 3, 72), out=[np.float32] * count, num_splits=count)


@each_source
@pytest.mark.parametrize(("axis", "sizes"), [(0, [3]), (1, [1, 4, 2]), (-1, [2, -1, 1]), (1, [-1, 0, 7])], ids=str)
def test_split_v(given, axis, sizes):
    check("SPLIT_V", floats(3, 7, 6), given(sizes), axis, out=[np.float32] * len(sizes), num_splits=len(sizes))


@pytest.mark.parametrize("last", [2, -1])
def test_split_v_into_many(last):
    check("SPLIT_V", floats(2, 72), [1] * 70 + [last], 1, out=[np.float32] * 71, num_splits=71)


@pytest.mark.parametrize(("shape", "axis"), [((3,), 0), ((2, 3, 4), 1), ((2, 3, 4), -1), ((1, 2), 0), ((70, 2), 0)])
def test_unpack(shape, axis):
    check("UNPACK", floats(*shape), out=[np.float32] * shape[axis], num=shape[axis], axis=axis)


@each_source
@pytest.mark.parametrize(
    ("indices", "axis", "batch_dims"),
    [((), 0, 0), ((5,), 1, 0), ((2, 3), -1, 0), ((3, 2), 1, 1), ((3, 2, 2), 2, 1), ((3, 4, 6), 2, -1)],
    ids=str,
)
def test_gather(given, indices, axis, batch_dims):
    for dtype in (np.int32, np.int64):
        picks = given(integers(*indices, low=0, high=2, dtype=dtype))
        check("GATHER", floats(3, 4, 5), picks, axis=axis, batch_dims=batch_dims)


@each_source
@pytest.mark.parametrize("indices", [(1,), (4, 1), (2, 3, 2), (5, 3)], ids=str)
def test_gather_nd(given, indices):
    check("GATHER_ND", floats(3, 4, 5), given(integers(*indices, low=0, high=2)))


@pytest.mark.parametrize("row", [(7,), (2, 3)], ids=str)
def test_embedding_lookup(row):
    check("EMBEDDING_LOOKUP", integers(6, low=0, high=9), weights(10, *row), out=np.float32)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int16, np.int32, np.int64])
def test_reverse_sequence(dtype):
    x = integers(4, 2, 3, low=0, high=99).astype(dtype)
    check("REVERSE_SEQUENCE", x, np.int32([3, 0, 2, 1]), seq_dim=2)
    check("REVERSE_SEQUENCE", x, np.int64([4, 3, 1]), seq_dim=0, batch_dim=2)


def test_ellipsis_beside_a_new_axis():
    check("STRIDED_SLICE", floats(2, 3, 4), [0, 0, 1], [1, 1, 3], [1, 1, 1], ellipsis_mask=1, new_axis_mask=2)
