"""Reductions, data movement and shape arithmetic, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import numpy_helper

from support.compare import check_model
from support.onnx_models import Weight, check_against_onnxruntime, check_node, ints, random, single_node

X = random(2, 3, 4, 5)
REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
INT64_MAX = 2**63 - 1


@pytest.mark.parametrize("kind", REDUCTIONS)
@pytest.mark.parametrize("axes", [None, [1], [-1, 0]], ids=str)
@pytest.mark.parametrize("keepdims", [0, 1])
def test_reduce(kind, axes, keepdims):
    x = np.abs(X) + 0.5 if kind in ("LogSum", "Prod") else X
    check_node("Reduce" + kind, x, axes=axes, keepdims=keepdims, opset=12)
    check_node("Reduce" + kind, x, axes and ints(*axes), keepdims=keepdims, opset=18)


@pytest.mark.parametrize("kind", ["L1", "L2", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"])
def test_reduce_integers(kind):
    check_node("Reduce" + kind, random(4, 3, dtype=np.int32), ints(1))


@pytest.mark.parametrize("noop", [0, 1])
def test_reduce_without_axes(noop):
    check_node("ReduceSum", X, ints(), noop_with_empty_axes=noop, opset=13)
    check_node("ReduceSumSquare", X, noop_with_empty_axes=noop)


def test_reduce_along_fed_axes():
    check_node("ReduceMean", X, np.array([0, 2]))


def test_log_sum_exp_neither_overflows_nor_cancels_infinities():
    x = np.array([[1000, 1000], [-np.inf, -np.inf], [np.inf, 1]], np.float32)
    model, feeds = single_node("ReduceLogSumExp", x, ints(1), keepdims=0)
    check_model(model.SerializeToString(), feeds, [np.logaddexp.reduce(x, axis=1)])


@pytest.mark.parametrize("op_type", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("attributes", [{}, {"axis": -1, "keepdims": 0}, {"axis": 1, "select_last_index": 1}], ids=str)
def test_arg_reduce(op_type, attributes):
    check_node(op_type, np.round(X), **attributes)


@pytest.mark.parametrize("shape", [(120,), (0, -1), (-1, 0, 2), (5, 4, 3, 2)])
def test_reshape(shape):
    check_node("Reshape", X, ints(*shape))
    check_node("Reshape", X, np.array(shape))


def test_reshape_allows_zero():
    check_node("Reshape", random(3, 0), ints(0, 7), allowzero=1)


@pytest.mark.parametrize("axis", [None, 0, 2, 4, -1, -4])
def test_flatten(axis):
    check_node("Flatten", X, axis=axis)


def test_squeeze_and_unsqueeze():
    x = random(1, 3, 1, 2)
    check_node("Squeeze", x, axes=[-2], opset=11)
    check_node("Squeeze", x, ints(2, 0))
    check_against_onnxruntime(*single_node("Squeeze", x))
    check_node("Unsqueeze", x, axes=[0, 5], opset=7)
    check_node("Unsqueeze", x, ints(-1, 1))
    check_node("Unsqueeze", x, Weight(np.array(1)))


@pytest.mark.parametrize("order", [None, [0, 1, 2, 3], [2, 0, 3, 1]], ids=str)
def test_transpose(order):
    check_node("Transpose", X, perm=order)


def test_concat():
    check_node("Concat", X, axis=0)
    check_node("Concat", X, random(2, 3, 0, 5), Weight(random(2, 3, 2, 5)), axis=-2)


def test_split():
    check_node("Split", X, axis=2, outputs=2, opset=7)
    check_node("Split", X, axis=-1, split=[1, 0, 4], outputs=3, opset=11)
    check_node("Split", X, ints(2, 1), axis=1, outputs=2, opset=13)
    check_node("Split", X, np.array([2, 3]), axis=3, outputs=2)
    check_node("Split", X, axis=3, num_outputs=3, outputs=3)
    check_node("Split", random(140), num_outputs=70, outputs=70)


@pytest.mark.parametrize(
    "lists",
    [
        ([1], [2]),
        ([0, -3], [INT64_MAX, -1], [1, -1]),
        ([3], [1], [2]),
        ([-1, 0], [-INT64_MAX, 9], [3, 2], [-2, 3]),
        ([100], [0], [3], [-1]),
        ([-100], [-200], [3], [-1]),
    ],
    ids=str,
)
def test_slice(lists):
    check_node("Slice", X, *[ints(*values) for values in lists])
    check_node("Slice", X, *[np.array(values) for values in lists])
    if len(lists) < 4:
        check_node("Slice", X, opset=9, **dict(zip(["starts", "ends", "axes"], lists, strict=False)))


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(mode):
    pads = [0, 1, 2, 0, 1, 0, 1, 3]
    check_node("Pad", X, ints(*pads), mode=mode)
    check_node("Pad", X, np.array(pads), np.float32(1.5), mode=mode)
    check_node("Pad", X, ints(1, 2, 3, 0), None, ints(-1, 1), mode=mode)
    if mode != "wrap":
        check_node("Pad", X, pads=pads, value=2.5, mode=mode, opset=10)


def test_negative_pads_crop():
    check_node("Pad", X, ints(0, -1, 1, 0, 0, 1, -2, -1))


@pytest.mark.parametrize("axis", [None, 2, -1])
@pytest.mark.parametrize("indices", [1, [-1, 0], [[0, 1], [1, -2]]], ids=str)
def test_gather(axis, indices):
    check_node("Gather", X, np.array(indices, np.int32), axis=axis)


def test_gather_nd():
    check_node("GatherND", X, np.array([[1, 2], [0, -1]]))
    check_node("GatherND", X, np.array([[[2, 3]], [[0, 1]]]), batch_dims=1)


def test_tile_and_expand():
    check_node("Tile", X, ints(2, 1, 3, 1))
    check_node("Tile", X, np.array([1, 2, 0, 2]))
    check_node("Expand", random(3, 1), ints(2, 1, 4))
    check_node("Expand", random(3, 1), np.array([5]))


@pytest.mark.parametrize("block", [2, 3])
def test_blocks(block):
    check_node("SpaceToDepth", random(2, 3, 6, 12), blocksize=block)
    for mode in ("DCR", "CRD"):
        check_node("DepthToSpace", random(2, 36, 2, 3), blocksize=block, mode=mode)


@pytest.mark.parametrize("bounds", [{}, {"start": 1}, {"start": -9, "end": -1}, {"start": 3, "end": 1}], ids=str)
def test_shape(bounds):
    check_node("Shape", X, **bounds)


def test_size():
    check_node("Size", X)
    check_node("Size", random())


@pytest.mark.parametrize(
    ("dtype", "bounds"), [(np.int64, (9, -3, -4)), (np.float32, (1, 3, 0.3)), (np.int32, (3, 1, 1))]
)
def test_range(dtype, bounds):
    check_node("Range", *[np.array(bound, dtype) for bound in bounds])


@pytest.mark.parametrize(
    "value",
    [
        {"value": numpy_helper.from_array(X)},
        {"value_float": 0.1},
        {"value_floats": [0.1, 2.0]},
        {"value_int": INT64_MAX},
        {"value_ints": [1, -2]},
    ],
    ids=lambda value: next(iter(value)),
)
def test_constant(value):
    check_node("Constant", **value)


def test_constant_of_shape():
    check_node("ConstantOfShape", ints(2, 0, 3))
    check_node("ConstantOfShape", ints())
    model, feeds = single_node("ConstantOfShape", np.array([2, 3]), value=numpy_helper.from_array(np.array([7])))
    check_against_onnxruntime(model, feeds)


@pytest.mark.parametrize("pads", [(0, -40, 0, 39), (0, 39, 0, -40)])
def test_pad_crops_more_than_there_is(pads):
    model, feeds = single_node("Pad", random(2, 3), ints(*pads), Weight(np.float32(7)))
    check_model(model.SerializeToString(), feeds, [np.full((2, 2), 7, np.float32)])
