"""Random operators, by their distributions."""

import math

import numpy as np
import pytest
from onnx import TensorProto

import tercel
from support.compare import WAYS_TO_RUN
from support.onnx_models import Network, single_node

COUNT = 20_000
# A true sample's distribution strays further than this once in a million tries (Dvoretzky-Kiefer-Wolfowitz).
MARGIN = math.sqrt(math.log(2e6) / (2 * COUNT))
ONES = np.ones(COUNT, np.float32)


def draw(op_type, *operands, **options):
    model, feeds = single_node(op_type, *operands, **options)
    return list(tercel.Session(tercel.load(model.SerializeToString())).run(feeds).values())


def assert_uniform(fractions):
    assert np.abs(np.sort(fractions.ravel()) - np.linspace(0, 1, COUNT)).max() < MARGIN


def test_uniform():
    (x,) = draw("RandomUniform", shape=[2, COUNT // 2], low=-3.0, high=5.0)
    assert (x.dtype, x.shape) == (np.float32, (2, COUNT // 2))
    assert_uniform((x + 3) / 8)
    (x,) = draw("RandomUniformLike", ONES.astype(np.float16), open_shapes=True, low=1.0, high=2.0)
    assert (x.dtype, x.min(), x.max()) == (np.float16, 1, 2 - 2**-10)
    assert_uniform(x - 1)


def test_normal():
    options = {"mean": 2.0, "scale": 3.0, "dtype": TensorProto.DOUBLE}
    for (x,) in (draw("RandomNormal", shape=[COUNT], **options), draw("RandomNormalLike", ONES > 0, **options)):
        assert x.dtype == np.float64
        assert_uniform(np.vectorize(math.erfc)((2 - x) / (3 * math.sqrt(2))) / 2)


def test_bernoulli():
    (x,) = draw("Bernoulli", ONES * np.array([[0], [0.3], [1]], np.float32), dtype=TensorProto.BOOL)
    assert (x.dtype, x[0].any(), x[2].all()) == (bool, False, True)
    assert abs(x[1].mean() - 0.3) < MARGIN


def test_multinomial():
    chances = np.array([[0.1, 0, 0.6, 0.3], [0, 0.5, 0.5, 0]], np.float32)
    with np.errstate(divide="ignore"):
        (x,) = draw("Multinomial", np.log(chances) + 1000, sample_size=COUNT)
    shares = np.array([np.bincount(row, minlength=4) for row in x]) / COUNT
    assert x.dtype == np.int32
    np.testing.assert_array_equal(shares == 0, chances == 0)
    np.testing.assert_allclose(shares, chances, atol=MARGIN)


@pytest.mark.parametrize(("training", "share"), [(True, 0.25), (False, 1)])
def test_dropout(training, share):
    y, kept = draw("Dropout", ONES, np.array(0.75, np.float32), np.array(training), outputs=2)
    assert abs(kept.mean() - share) < MARGIN
    np.testing.assert_array_equal(y, kept / share)


def test_draws_differ_by_node_and_by_run_and_repeat_after_a_reset():
    network = Network()
    names = [network.add("RandomUniform", shape=[COUNT], seed=seed) for seed in (None, None, 1.0, 2.0)]
    model = tercel.load(network.model(*names).SerializeToString())

    def two_runs(session):
        return np.array([x.copy() for _ in range(2) for x in session.run([]).values()])

    session = tercel.Session(model)
    first = two_runs(session)
    assert np.abs(np.corrcoef(first) - np.eye(8)).max() < 5 / math.sqrt(COUNT)
    session.reset()
    for again in (session, *(tercel.Session(model, **options) for options in WAYS_TO_RUN.values())):
        np.testing.assert_array_equal(two_runs(again), first)
