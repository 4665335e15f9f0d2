"""Operators on indices, and axes that arrive with a run, against ONNX Runtime."""

import numpy as np
import pytest

import tercel
from support.compare import WAYS_TO_RUN
from support.onnx_models import check_node, check_node_gives, floats, ints, random, run_onnxruntime, single_node

X = random(3, 4, 5)
TIED = random(3, 4, 5, dtype=np.int32) // 4
PICKS = np.array([[[0, -1], [2, 1]], [[-3, 2], [1, 0]]])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_elements_along_an_axis(axis):
    check_node("GatherElements", X, PICKS.astype(np.int32), axis=axis)
    check_node("GatherElements", X > 0, PICKS[:, :0], axis=axis)
    check_node("Scatter", X, PICKS % 3, random(2, 2, 2), axis=axis, opset=9)
    check_node("TopK", TIED, np.array([2]), axis=axis, largest=0, outputs=2)
    check_node("TopK", X, k=3, axis=axis, outputs=2, opset=9)
    check_node("CumSum", X, np.array(axis, np.int32), exclusive=1, reverse=1)
    check_node("CumSum", TIED, np.array(axis), opset=14)
    check_node("Compress", X, np.array([True, False, True]), axis=axis)
    check_node("OneHot", PICKS, np.array(2), floats(-1, 3), axis=axis)
    check_node("Unique", np.sign(X[:, :, :2]), axis=axis, sorted=0, outputs=4)


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "min", "max"])
@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint64])
def test_scatter_reductions(reduction, dtype):
    x = random(3, 4, 5, dtype=dtype)
    check_node("ScatterElements", x, PICKS, random(2, 2, 2, dtype=dtype), axis=1, reduction=reduction)
    check_node("ScatterND", x, np.array([[0, 3], [1, 0], [-3, -1]]), random(3, 5, dtype=dtype), reduction=reduction)


def test_scattered_means_do_not_overflow():
    for big in (np.array([2**63 - 1, -(2**63)]), np.array([2**64 - 1, 0], np.uint64), np.array([1.5e308, -1.5e308])):
        check_node_gives([big], "ScatterND", big, np.array([[0], [1]]), big, reduction="mean", opset=29)


def test_nan_sorts_last():
    x = np.array([1, np.nan, -1, np.nan, 1], np.float32)
    check_node_gives([x[[1, 3, 0]], np.array([1, 3, 0])], "TopK", x, ints(3))
    check_node_gives([x[[2, 0, 1]], np.array([2, 0, 1]), np.array([1, 2, 0, 2, 1]), np.array([1, 2, 2])], "Unique", x)


def test_sizes_that_depend_on_data():
    for x in (TIED, np.zeros((2, 3), np.float32), np.zeros((0, 2), bool)):
        check_node("NonZero", x)
    check_node("Compress", X, TIED.ravel()[:50] > 0)
    check_node("Unique", TIED.astype(np.int64), outputs=4)


def test_one_hot_ignores_negative_indices_before_opset_11():
    expected = np.array([[0, 0], [0, 1]], np.float32)
    check_node_gives([expected], "OneHot", np.array([-1, 1]), ints(2), floats(0, 1), opset=9)


def test_masks_and_sequences():
    check_node("EyeLike", X[0], k=-1, dtype=7)
    check_node("Trilu", X, np.array(-1), upper=0)
    check_node("ReverseSequence", X, np.array([3, 1, 2, 3]))
    check_node("ReverseSequence", X, np.array([4, 1, 2]), batch_axis=0, time_axis=1)
    check_node("CenterCropPad", X, np.array([2, 6]), axes=[-1, 0])
    expected = X.copy()
    expected[0, [3, 0]], expected[1, :2], expected[2, 1:3] = 9, 9, 9
    nines = np.full((3, 2, 5), 9, np.float32)
    check_node_gives([expected], "TensorScatter", X, nines, np.array([3, 0, 5]), mode="circular", opset=24)


@pytest.mark.parametrize(
    ("op_type", "operands", "attributes"),
    [
        ("Squeeze", [random(1, 1, 1, 2)[..., :1]], {}),
        ("Unsqueeze", [X], {}),
        ("ReduceSum", [X], {"keepdims": 0}),
        ("Pad", [X, np.array([1, 0, -1, 2]), None], {}),
        ("Slice", [X, np.array([1, 0]), np.array([3, 2])], {}),
    ],
)
def test_one_session_takes_new_axes_in_each_run(op_type, operands, attributes):
    model, feeds = single_node(op_type, *operands, np.array([0, 1]), **attributes)
    session = tercel.Session(tercel.load(model.SerializeToString()))
    for axes in ([0, 1], [-1, 0], [2, 1], [0, 1]):
        feeds[f"x{len(operands)}"] = np.array(axes)
        np.testing.assert_allclose(session.run(feeds)["y0"], run_onnxruntime(model, feeds)[0], atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("op_type", "operands", "attributes", "complaint"),
    [
        ("GatherElements", [X, PICKS + 1], {}, "index 3 is out of range"),
        ("GatherElements", [X, np.zeros((1, 5, 1), np.int64)], {}, "index 4 is out of range"),
        ("ScatterElements", [X, PICKS - 1, random(2, 2, 2)], {}, "index -4 is out of range"),
        ("ScatterElements", [X, PICKS, random(2, 4, 1)], {}, "expected updates"),
        ("ScatterND", [X, np.array([[0, 4]]), random(1, 5)], {}, "index 4 is out of range"),
        ("ScatterND", [X[:0], np.array([[0, 1]]), random(1, 5)], {}, "out of range"),
        ("TensorScatter", [X, X[:, :2], np.array([0, 3, 0])], {}, "index 4 is out of range"),
        ("TensorScatter", [X, X[:, :2], np.array([0, -1, 0])], {}, "write index must be at least 0"),
        ("ReverseSequence", [X, np.array([1, 4, 1, 1])], {}, "index 3 is out of range"),
        ("ReverseSequence", [X, np.array([1, -1, 1, 1])], {}, "length must be at least 0"),
        ("Compress", [X, np.ones(4, bool)], {"axis": 0}, "index 3 is out of range"),
        ("TopK", [X, np.array([6])], {}, "can't take 6 of 5"),
        ("CumSum", [X, np.array(3)], {}, "axis 3"),
        ("OneHot", [PICKS, np.array(-1), floats(0, 1)], {}, "depth must be at least 0"),
        ("Squeeze", [X, np.array([1])], {}, "size 1"),
        ("Unsqueeze", [X, np.array([1, -4])], {}, "repeat one"),
        ("Unsqueeze", [X, np.array([4])], {}, "index 4 is out of range"),
        ("Pack", [np.array([8], np.uint8)], {"bits": 3}, "code must be below 8"),
        ("Unpack", [np.array([8], np.uint8), np.array(3)], {"bits": 3}, "number of words"),
        ("Det", [X], {}, "square"),
        ("Einsum", [X, random(5, 4)], {"equation": "ijk,jk->i"}, "differ in size"),
        ("Einsum", [X], {"equation": "ijk->ii"}, "repeats a letter"),
        ("Einsum", [X], {"equation": "i...j..."}, "one ellipsis"),
        ("Einsum", [X], {"equation": "ij"}, "doesn't fit"),
        ("DFT", [X], {}, "size of 1 or 2"),
        ("DFT", [X[..., :2], None, np.array(-1)], {}, "last axis can't be transformed"),
        ("DFT", [X[..., :2], np.array(0)], {}, "length must be at least 1"),
        ("STFT", [X[..., :1], np.array(0)], {}, "step must be at least 1"),
        ("STFT", [X[..., :1], np.array(1), random(5)], {}, "shorter than a frame"),
        ("Dropout", [X, np.array(1, np.float32), np.array(True)], {}, r"ratio must be in \[0, 1\)"),
    ],
)
def test_bad_operands_are_errors_that_name_the_operator(op_type, operands, attributes, complaint):
    model, feeds = single_node(op_type, *operands, opset=29, **attributes)
    for options in WAYS_TO_RUN.values():
        with pytest.raises(tercel.Error, match=f"{op_type}.*{complaint}"):
            tercel.Session(tercel.load(model.SerializeToString()), **options).run(feeds)
