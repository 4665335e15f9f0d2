import numpy as np
import pytest

import tercel
from support.mnn_models import Net


def draws(kind, *tables):
    """The results of one operator for each table, which are the same in every run and session."""
    net = Net()
    shape = net.constant(np.int32([100, 200]))
    model = tercel.load(net.build(*(net.op(kind, [shape], "RandomUniform", **fields) for fields in tables)))
    session = tercel.Session(model)
    first, *others = (list(s.run([]).values()) for s in (session, session, tercel.Session(model, reference=True)))
    assert all(np.array_equal(first, other) for other in others)
    return first


def test_uniform_draws_fill_their_range():
    (x,) = draws("RandomUniform", {"low": -2, "high": 6})
    assert (x.shape, x.dtype) == ((100, 200), np.float32)
    assert np.histogram(x, 8, (-2, 6))[0] == pytest.approx(np.full(8, 2500), rel=0.1)
    assert -2 <= x.min() < x.max() < 6


@pytest.mark.parametrize(("name", "dtype"), [("DT_INT32", np.int32), ("DT_UINT8", np.uint8), ("DT_FLOAT", np.float32)])
def test_uniform_draws_stop_short_of_the_upper_bound(name, dtype):
    low = 2**23 if dtype == np.float32 else 3
    (x,) = draws("RandomUniform", {"low": low, "high": low + 3, "type": name})
    assert x.dtype == dtype
    assert np.unique(x).tolist() == [low, low + 1, low + 2]


def test_only_the_same_seeds_draw_alike():
    results = draws("RandomUniform", {"seed": 1}, {"seed": 1}, {"seed": 2}, {"seed": 1, "seed2": 1}, {}, {})
    assert np.array_equal(results[0], results[1])
    assert len({x.tobytes() for x in results}) == 5


def test_normal_draws_have_the_bounds_as_mean_and_deviation():
    (x,) = draws("RandomNormal", {"low": 5, "high": 2})
    assert (x.mean(), x.std()) == pytest.approx((5, 2), abs=0.05)


def test_refuses_an_empty_range():
    with pytest.raises(tercel.Error, match="expected a lower bound below the upper one"):
        draws("RandomUniform", {"low": 1})


@pytest.mark.parametrize("one_sided", [False, True])
@pytest.mark.parametrize("length", [12, 16])
def test_stft(one_sided, length):
    net = Net()
    signal = net.input(np.random.default_rng(0).normal(size=(2, 50, 1)).astype(np.float32))
    inputs = [signal, net.constant(np.int32(5)), net.input(np.hanning(length).astype(np.float32))]
    net.check(net.op("Stft", inputs, "StftParam", abs=one_sided))
