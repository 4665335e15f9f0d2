"""Operators that find elements by their values."""

import numpy as np
import pytest

import tercel
from support.compare import assert_close
from support.tflite_models import Model, Oracle, check, const, fed, floats, integers, result, single

F32, I32, I64 = np.float32, np.int32, np.int64
NUMBERS = [F32, np.int8, np.uint8, np.int16, I32, I64]


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("k", [const(3), fed(7), fed(np.int16(1))], ids=["constant", "fed", "int16"])
def test_top_k(dtype, k):
    check("TOPK_V2", integers(2, 3, 7, low=0, high=5).astype(dtype), k, out=[dtype, k.data.dtype])


def test_quantized_top_k():
    scale = {"scale": 0.5, "zero_point": 3}
    check("TOPK_V2", fed(integers(9, dtype=np.int8), **scale), 2, out=[result(np.int8, **scale), I32])


@pytest.mark.parametrize("dtype", [bool, F32, np.int8, np.uint8, I32, np.uint32, I64])
def test_where(dtype):
    check("WHERE", integers(2, 3, 4, low=0, high=2).astype(dtype), out=I64)
    check("WHERE", np.zeros(3, dtype), out=I64)


def test_sizes_follow_the_data_from_run_to_run():
    model = Model()
    x = fed(floats(3, 4))
    model.op("SUM", model.op("GATHER_ND", x, model.op("WHERE", model.op("LESS", x, 0.5, out=bool), out=I64)), [0])
    session, oracle = tercel.Session(tercel.load(bytes(model))), Oracle(bytes(model))
    for seed in range(4):
        assert_close(*session.run([floats(3, 4, seed=seed)]).values(), *oracle.run([floats(3, 4, seed=seed)]))


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("index", ["INT32", "INT64"])
def test_unique(dtype, index):
    check("UNIQUE", integers(20, low=0).astype(dtype), out=[dtype, index], idx_out_type=index)


@pytest.mark.parametrize("dtype", [F32, np.float64, I32, I64])
@pytest.mark.parametrize("boundaries", [[0], [-3, 0, 2.5], [-5, -1, -1, 4], list(range(-8, 9))])
def test_bucketize(dtype, boundaries):
    check("BUCKETIZE", np.arange(-10, 10, 0.5).astype(dtype).reshape(5, 8), out=I32, boundaries=boundaries)


def test_bucketize_extremes():
    check("BUCKETIZE", F32([np.nan, np.inf, -np.inf]), out=I32, boundaries=[1, 2])
    with pytest.raises(tercel.Error, match=r"BUCKETIZE #0.*ascending"):
        tercel.load(bytes(single("BUCKETIZE", floats(2), out=I32, boundaries=[2, 1])))


@pytest.mark.parametrize("most", [const(5), fed(40), const(0)], ids=["few", "more than there are", "none"])
@pytest.mark.parametrize("overlap", [0.0, 0.3])
def test_non_max_suppression(most, overlap):
    operands = floats(30, 4), floats(30, low=0, high=1), most, overlap, fed(0.2)
    check("NON_MAX_SUPPRESSION_V4", *operands, out=[I32, I32])
    check("NON_MAX_SUPPRESSION_V5", *operands, 0.0, out=[I32, F32, I32])


def test_soft_suppression():
    # TFLite selects a box again if an overlap is too small to change its score, so all of these overlap well.
    boxes = floats(12, 4, low=0, high=1) + F32([0, 0, 2, 2])
    model = single("NON_MAX_SUPPRESSION_V5", boxes, floats(12, low=0, high=1), 8, 0.7, 0.1, 0.5, out=[I32, F32, I32])
    model.check()
