"""Axes, permutations and block shapes that arrive as inputs."""

import numpy as np
import pytest

import tercel
from support.compare import assert_close
from support.tflite_models import Oracle, fed, floats, integers, result, single

F32, I32 = np.float32, np.int32
X = floats(2, 4, 6)
QUANTIZED = fed(integers(2, 4, 6, dtype=np.int8), scale=0.5, zero_point=1)
AXES = [0, 1, -1]
PAIRS = [[0, 2], [-1, 1], [1, 0]]


def case(name, make, choices, **options):
    return pytest.param(name, make, choices, options, id=name)


@pytest.mark.parametrize(
    ("name", "make", "choices", "options"),
    [
        case("TRANSPOSE", lambda a: (X, a), [[2, 0, 1], [0, 1, 2], [1, -1, 0]]),
        case("SUM", lambda a: (X, a), PAIRS),
        case("REDUCE_MAX", lambda a: (X, a), AXES),
        case("REDUCE_MIN", lambda a: (X, a), [[2, 0, 1]]),
        case("MEAN", lambda a: (QUANTIZED, a), PAIRS),
        case("ARG_MAX", lambda a: (X, a), AXES, out=I32, output_type="INT32"),
        case("ARG_MIN", lambda a: (X, a), [[1], [2]], out=np.int64, output_type="INT64"),
        case("CUMSUM", lambda a: (X, a), AXES),
        case("EXPAND_DIMS", lambda a: (X, a), [0, 2, 3, -1, -4]),
        case("SPLIT", lambda a: (a, X), AXES, out=[F32] * 2, num_splits=2),
        case("SPLIT_V", lambda a: (X, [1, -1], a), AXES, out=[F32] * 2, num_splits=2),
        case("SPACE_TO_BATCH_ND", lambda a: (floats(1, 4, 6, 2), a, [[0, 0], [0, 0]]), [[2, 3], [4, 1]]),
        case("BATCH_TO_SPACE_ND", lambda a: (floats(6, 2, 2, 2), a, [[0, 1], [0, 0]]), [[2, 3], [3, 1]]),
    ],
)
def test_one_session_follows_them(name, make, choices, options):
    file = bytes(single(name, *make(fed(choices[0])), **options))
    for reference in (False, True):
        session = tercel.Session(tercel.load(file), reference=reference)
        for choice in choices:
            inputs = single(name, *make(fed(choice)), **options).samples
            for actual, expected in zip(
                session.run(inputs).values(), Oracle(file, name != "CUMSUM").run(inputs), strict=True
            ):
                assert_close(actual, expected)


def test_squeeze_of_open_dimensions_keeps_the_declared_rank():
    model = single("SQUEEZE", fed(floats(1, 3, 1, 2), open_axes=[0, 1]), out=result(F32, shape=(3, 2)))
    model.check()
    session = tercel.Session(tercel.load(bytes(model)))
    assert_close(*session.run([floats(5, 1, 1, 2)]).values(), floats(5, 1, 1, 2).squeeze())
    with pytest.raises(tercel.Error, match=r"SQUEEZE #0.*rank is not 2"):
        session.run([floats(2, 2, 1, 2)])


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (single("TRANSPOSE", X, I32([0, 1, 1])), "TRANSPOSE #0.*repeated"),
        (single("SUM", X, I32([2, -1])), "SUM #0.*repeated"),
        (single("EXPAND_DIMS", X, fed(4)), "EXPAND_DIMS #0.*out of range"),
        (single("SPLIT", fed(0), X, out=[F32] * 3, num_splits=3), "SPLIT #0.*add up"),
        (single("SPACE_TO_BATCH_ND", X, I32([0]), [[0, 0]]), "SPACE_TO_BATCH_ND #0.*don't suit"),
        (single("REVERSE_SEQUENCE", X, I32([1, 5]), seq_dim=1), "REVERSE_SEQUENCE #0.*greater"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_ones_fail_the_run(model, complaint):
    session = tercel.Session(tercel.load(bytes(model)))
    with pytest.raises(tercel.Error, match=complaint):
        session.run(model.samples)
