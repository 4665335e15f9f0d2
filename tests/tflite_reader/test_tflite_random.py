"""Random operators, by their distributions beside TFLite's. The draws are the same in every test run."""

import numpy as np
import pytest

import tercel
from support.tflite_models import Model, Oracle, fed, single

F32 = np.float32
COUNT = 20_000


def session_of(model, **options):
    return tercel.Session(tercel.load(bytes(model)), **options)


def draws(session, inputs=()):
    return [y.copy() for y in session.run(list(inputs)).values()]


def distance(a, b):
    """Kolmogorov and Smirnov's. For equal distributions it passes 0.025 less than once in 100,000."""
    a, b = np.sort(a.ravel()), np.sort(b.ravel())
    points = np.append(a, b)
    return np.abs(np.searchsorted(a, points, "right") - np.searchsorted(b, points, "right")).max() / COUNT


@pytest.mark.parametrize("name", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
def test_distribution(name):
    model = single(name, fed([100, COUNT // 100]), out=F32, seed=3, seed2=4)
    [actual], [expected] = draws(session_of(model), model.samples), Oracle(bytes(model), False).run(model.samples)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert distance(actual, expected) < 0.025


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_multinomial(dtype):
    model = single("MULTINOMIAL", F32([[0, 1, -np.inf, 2], [500, np.nan, 501, 499]]), COUNT, out=dtype, seed=1)
    [actual], [expected] = draws(session_of(model), model.samples), Oracle(bytes(model), False).run(model.samples)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert [set(row) for row in actual] == [{0, 1, 3}, {0, 2, 3}]
    assert max(map(distance, actual, expected)) < 0.025


def test_each_run_draws_anew_until_a_reset():
    model = single("RANDOM_UNIFORM", [8], out=F32, seed=1)
    session = session_of(model)
    first, second = draws(session), draws(session)
    session.reset()
    assert not np.array_equal(first, second)
    assert np.array_equal(first, draws(session))
    assert np.array_equal(first, draws(session_of(model, reference=True)))


def test_only_the_same_seeds_give_the_same_draws():
    model = Model()
    for seed, seed2 in [(1, 2), (1, 2), (2, 2), (1, 3), (0, 0), (0, 0)]:
        model.op("RANDOM_UNIFORM", [8], out=F32, seed=seed, seed2=seed2)
    all_draws = [y.tobytes() for y in draws(session_of(model))]
    assert all_draws[0] == all_draws[1]
    assert len(set(all_draws)) == 5
