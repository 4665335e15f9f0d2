"""Operators that write to computed places."""

import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.tflite_models import check, const, fed, floats, integers, single, weights

F32, I32, I64 = np.float32, np.int32, np.int64
NUMBERS = [F32, np.int8, np.uint8, I32, I64]


@pytest.mark.parametrize("dtype", [*NUMBERS, bool])
@pytest.mark.parametrize("given", [const, fed])
def test_scatter_nd(dtype, given):
    updates = integers(2, 2, 3, low=0, high=1 if dtype is bool else 9).astype(dtype)
    check("SCATTER_ND", I32([[[0, 1], [3, 0]], [[0, 1], [2, 1]]]), updates, given([4, 2, 3]), out=dtype)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_sparse_to_dense(dtype):
    values, default = np.array([1, 2, 3], dtype), dtype(7)
    check("SPARSE_TO_DENSE", I32([[2, 1], [0, 0], [1, 3]]), fed([3, 4]), values, default, out=dtype)
    check("SPARSE_TO_DENSE", I64([0, 2, 4]), const(I64([6])), values, default, out=dtype, validate_indices=True)


@pytest.mark.parametrize("x", [floats(5, 2, 3), integers(5)], ids=["float", "int"])
@pytest.mark.parametrize("given", [const, fed])
def test_segment_sum(x, given):
    check("SEGMENT_SUM", x, given([0, 0, 1, 2, 2]), reference=False)


@pytest.mark.parametrize(
    "name", ["UNSORTED_SEGMENT_MAX", "UNSORTED_SEGMENT_MIN", "UNSORTED_SEGMENT_PROD", "UNSORTED_SEGMENT_SUM"]
)
def test_unsorted_segments(name):
    check(name, floats(5, 3), I32([2, -3, 0, 2, 1]), 3)
    check(name, floats(2), I32([2, 0]), fed([4]))
    check(name, integers(2, 3, 2), I32([[3, -1, 0], [3, 1, 0]]), fed(5))


@pytest.mark.parametrize("combiner", ["SUM", "MEAN", "SQRTN"])
def test_embedding_lookup_sparse(combiner):
    rows, scales = I32([1, 3, 0, 1]), floats(4, low=0.5)
    for places, shape in [([[0, 0, 0], [0, 0, 1], [1, 1, 0], [2, 0, 3]], [3, 2, 4]), ([[0], [1], [2], [3]], [4])]:
        check(
            "EMBEDDING_LOOKUP_SPARSE",
            rows,
            I32(places),
            I32(shape),
            scales,
            weights(4, 3, 2),
            out=F32,
            combiner=combiner,
        )


@pytest.mark.parametrize("dtype", [F32, np.int8, I32, I64, bool])
@pytest.mark.parametrize(("shape", "starts"), [((2, 2, 2), [1, -4, 9]), ((1, 2, 5), [2, 1, 3]), ((3, 4, 5), [1, 1, 1])])
def test_dynamic_update_slice(dtype, shape, starts):
    check("DYNAMIC_UPDATE_SLICE", integers(3, 4, 5).astype(dtype), integers(*shape, high=1).astype(dtype), I32(starts))


@pytest.mark.parametrize("dtype", [F32, np.int8, np.uint16, I64])
@pytest.mark.parametrize("given", [const, fed])
def test_dilate(dtype, given):
    check("DILATE", integers(2, 3, 4, low=0).astype(dtype), given([3, 1, 2]), given(dtype(77)))


@pytest.mark.parametrize("dtype", [*NUMBERS, np.int16])
def test_diagonals(dtype):
    check("MATRIX_DIAG", integers(2, 3, low=1).astype(dtype))
    for shape in [(2, 3, 3), (2, 5, 3), (2, 3, 4)]:
        check("MATRIX_SET_DIAG", integers(*shape, low=0).astype(dtype), integers(2, 3, low=10, high=99).astype(dtype))


def test_quantized_elements_are_moved_as_they_are():
    x = fed(integers(2, 2, dtype=np.int8), scale=0.5, zero_point=3)
    check("MATRIX_DIAG", x)
    check("DYNAMIC_UPDATE_SLICE", x, fed(np.int8([[5]]), scale=0.5, zero_point=3), I32([1, 0]))


def test_uses_that_only_tensorflow_runs():
    check_model(bytes(single("SPARSE_TO_DENSE", 1, [3], 5, fed(7))), [np.array(7, I32)], [I32([7, 5, 7])])
    check_model(bytes(single("SPARSE_TO_DENSE", I32([0, 2]), [3], 5, 7)), [I32([0, 2])], [I32([5, 7, 5])])
    check_model(bytes(single("SEGMENT_SUM", F32([1, 2, 4]), [1, 1, 3])), [F32([1, 2, 4])], [F32([0, 3, 0, 4])])


@pytest.mark.parametrize(
    ("name", "operands", "complaint"),
    [
        ("SCATTER_ND", (I32([[4]]), floats(1), [4]), "out of range"),
        ("SCATTER_ND", (I32([[-1]]), floats(1), [4]), "negative"),
        ("SPARSE_TO_DENSE", (I32([4]), [4], 1.0, 0.0), "out of range"),
        ("SEGMENT_SUM", (floats(2), I32([-1, 0])), "negative"),
        ("UNSORTED_SEGMENT_SUM", (floats(2), I32([0, 2]), 2), "out of range"),
        ("EMBEDDING_LOOKUP_SPARSE", (I32([0]), I32([[2, 0]]), [2, 2], floats(1), weights(2, 2)), "out of range"),
        ("DYNAMIC_UPDATE_SLICE", (floats(2), floats(3), I32([0])), "room"),
        ("DILATE", (floats(2), I32([0]), 0.0), "not positive"),
        ("MATRIX_SET_DIAG", (floats(3, 3), floats(2)), ""),
        ("MATRIX_DIAG", (floats(),), "too few dimensions"),
    ],
)
def test_bad_operands(name, operands, complaint):
    model = single(name, *operands, out=F32)
    with pytest.raises(tercel.Error, match=f"{name} #0.*{complaint}"):
        tercel.Session(tercel.load(bytes(model))).run(model.samples)
