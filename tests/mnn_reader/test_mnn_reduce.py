import numpy as np
import pytest

import tercel
from support.mnn_models import Net

RNG = np.random.default_rng(0)
REALS = RNG.uniform(-2, 2, (2, 5, 3, 4)).astype(np.float32)
INTEGERS = RNG.integers(-3, 4, (2, 5, 3, 4), np.int32)


def reduction(net, inputs, kind, **fields):
    return net.op("Reduction", inputs, "ReductionParam", operation=kind, **fields)


@pytest.mark.parametrize(
    ("kind", "x"),
    [
        *((kind, x) for kind in ("SUM", "MEAN", "MAXIMUM", "MINIMUM", "PROD") for x in (REALS, INTEGERS)),
        ("ANY", INTEGERS // 2),
        ("ALL", INTEGERS),
    ],
)
def test_reduction_kinds(kind, x):
    net = Net()
    net.check(reduction(net, [net.input(x)], kind, dim=[2], coeff=3))


@pytest.mark.parametrize(("kind", "terms"), [("ASUM", np.abs(REALS)), ("SUMSQ", REALS**2)])
def test_reduction_kinds_without_a_kernel_in_mnn(kind, terms):
    net = Net()
    net.check(reduction(net, [net.input(REALS)], kind, dim=[1, -1]), expected=[terms.sum((1, -1))])


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_reduction_axes_come_from_the_table_an_input_or_neither(keep, layout):
    net = Net()
    x = net.input(REALS, layout, dims=[-1, 5, -1, 4])
    net.check(
        reduction(net, [x], "SUM", dim=[-1, 1], keepDims=keep),
        reduction(net, [x, net.constant(np.int32([0, -2]))], "MEAN", keepDims=keep),
        reduction(net, [x, net.constant(np.int32(1))], "MINIMUM", keepDims=keep),
        reduction(net, [x], "MAXIMUM", keepDims=keep),
    )


def test_a_run_may_decide_the_axes_that_stay():
    net = Net()
    inputs = [net.input(REALS), net.input(np.int32([1, 3]))]
    net.check(reduction(net, inputs, "SUM", keepDims=True))
    with pytest.raises(tercel.Error, match="Reduction with dropped axes that only a run decides"):
        tercel.load(net.build(reduction(net, inputs, "SUM")))


@pytest.mark.parametrize(("axes", "keep"), [((2, 3), True), ((1,), False), (None, True)])
def test_moments(axes, keep):
    """MNN's default build leaves the kernel out."""
    net = Net()
    fields = {"dim": axes} if axes else {}
    outputs = net.op("Moments", [net.input(REALS, "NC4HW4")], "MomentsParam", outputs=2, keepDims=keep, **fields)
    net.check(*outputs, expected=[f(REALS, axes, keepdims=keep and bool(axes)) for f in (np.mean, np.var)])


@pytest.mark.parametrize("kind", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_the_first_of_the_extremes(kind, axis):
    net = Net()
    net.check(net.op(kind, [net.input(INTEGERS.astype(np.float32))], "ArgMax", axis=axis, topK=1))


@pytest.mark.parametrize("shape", [(1, 2, 3, 6), (1, 2, 6, 1), (1, 6, 1, 1)])
@pytest.mark.parametrize(("values", "threshold"), [(0, 0), (1, 0), (1, 1)])
def test_caffes_arg_max_takes_the_last_long_axis(shape, values, threshold):
    net = Net()
    x = net.input(REALS.ravel()[: np.prod(shape)].reshape(shape) / 8, "NC4HW4")
    net.check(net.op("ArgMax", [x], "ArgMax", topK=3, outMaxVal=values, softmaxThreshold=threshold))


def test_caffes_arg_max_along_an_axis_and_over_a_sample():
    """MNN writes the first in the wrong layout, and lacks the second."""
    net = Net()
    x = net.input(REALS, "NC4HW4")
    along = net.op("ArgMax", [x], "ArgMax", topK=2, axis=1)
    over = net.op("ArgMax", [x], "ArgMax", topK=3, axis=10000, outMaxVal=1)
    flat = -REALS.reshape(2, -1, 1)
    pairs = np.stack([np.argsort(flat, 1)[:, :3], -np.sort(flat, 1)[:, :3]], 1)
    net.check(along, over, expected=[np.float32(np.argsort(-REALS, 1)[:, :2]), np.float32(pairs)])


@pytest.mark.parametrize(
    ("axis", "table", "fields"),
    [([], None, {}), ([], "TopKV2", {"largest": False}), ([1], "TopKV2", {"sorted": True}), ([-2], None, {})],
)
def test_top_k(axis, table, fields):
    net = Net()
    inputs = [net.input(REALS), *(net.constant(np.int32(number)) for number in [2, *axis])]
    net.check(*net.op("TopKV2", inputs, table, outputs=2, **fields))


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_cumulative_sum(exclusive, reverse):
    net = Net()
    inputs = [net.input(REALS), net.constant(np.int32(-3))]
    net.check(net.op("CumSum", inputs, "CumSum", exclusive=exclusive, reverse=reverse))


def test_cumulative_product():
    net = Net()
    net.check(net.op("CumProd", [net.input(REALS)], "Axis", axis=-2))


def test_cosine_similarity():
    net = Net()
    net.check(net.op("CosineSimilarity", [net.input(REALS), net.input(REALS**2), net.constant(np.int32(1))]))


def test_determinant():
    net = Net()
    net.check(net.op("Det", [net.input(REALS.ravel()[:36].reshape(4, 3, 3))]))
