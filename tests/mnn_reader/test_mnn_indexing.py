import numpy as np
import pytest

from support.mnn_cases import Case, ramp

X = ramp(3, 4, 5)
PLACES = np.int32([[2, 1], [0, 3], [2, 1]])
ELEMENTS = np.int32([[[1, 0], [2, 2]], [[0, 0], [1, 2]]])
REPEATS = np.int32([4, -1, 4, 7, 0, -1, 4])
SPREAD = np.float32([[-3, -2, 0.5], [1, 2.5, 6], [6.5, 0.75, 3]])


def histogram(x, channel, bins=4):
    return Case("Histogram", x, table="ArgMax", outMaxVal=bins, softmaxThreshold=-2, topK=6, axis=channel)


# Only the converter itself can write the kind -1, which replaces: see test_mnn_converted_moves.py.
CASES = [
    Case("Gather", X, [2, 0, 1, 1], table="Gather", axis=1, validateIndices=True),
    Case("Gather", X, np.int32([[1, -1], [3, 2]])),
    Case("Gather", X, [-1, 2]),
    Case("GatherV2", X, PLACES, -1),
    Case("GatherV2", X, 2, [1], table="GatherV2"),
    Case("GatherV2", X, PLACES, table="Axis", axis=1),
    Case("GatherND", X, PLACES),
    Case("GatherND", X, np.int32([[[1], [-1]], [[2], [0]]])),
    Case("GatherND", X, np.int32([[3], [4], [10]]), table="Axis", axis=1),
    Case("GatherElements", X, ELEMENTS),
    Case("GatherElements", X, ELEMENTS, -2),
    Case("ScatterNd", np.int32([[2], [0]]), ramp(2, 5), [4, 5]),
    Case("ScatterNd", np.int32([[2], [0]]), -ramp(2, 4, 5), [3, 4, 5], X),
    *(
        Case("ScatterNd", np.int32([[2], [0], [2]]), ramp(3, 4, 5) + 9, [3, 4, 5], X, table="BinaryOp", opType=kind)
        for kind in ("ADD", "SUB", "MUL")
    ),
    Case("ScatterElements", X, ELEMENTS, -ramp(2, 2, 2), table="BinaryOp"),
    *(
        Case("ScatterElements", X, ELEMENTS, ramp(2, 2, 2), -1, table="BinaryOp", opType=kind)
        for kind in ("ADD", "MUL")
    ),
    Case("Where", SPREAD, table="Extra"),
    Case("Where", REPEATS, table="Extra"),
    # Without the table, MNN leaves unwritten rows up to the number of elements.
    Case("Where", REPEATS, expected=[np.int32([[0], [2], [3], [6]])]),
    *(Case("Unique", REPEATS, outputs=count) for count in (1, 2, 3, 4)),
    Case("SetDiff1D", REPEATS, np.int32([4, 9, 0])),
    Case("UnravelIndex", np.int32([22, 41, 7]), [3, 4, 5]),
    Case("UnravelIndex", 22, np.int32([7, 6])),
    Case("Segment", ramp(5, 2, 3), np.int32([0, 0, 1, 2, 2])),
    histogram(SPREAD, -1),
    histogram(SPREAD, 2),
    histogram(REPEATS, -1, bins=3),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mnn(case):
    case.check(open_dims=True)


@pytest.mark.parametrize(("kind", "combine"), [("MINIMUM", np.minimum), ("MAXIMUM", np.maximum)])
def test_scatters_by_least_and_greatest(kind, combine):
    x, updates = np.float32([1, 5]), np.float32([3, 3])
    Case("ScatterElements", x, [0, 1], updates, table="BinaryOp", opType=kind, expected=[combine(x, updates)]).check()


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        (Case("GatherV2", X, [0], 3), "axis 3"),
        (Case("GatherV2", X, [0], np.int32([1])), "an axis that only a run decides"),
        (Case("GatherV2", X, [0.5]), "integer indices"),
        (Case("GatherND", X, [[0, 0, 0, 0]]), "too deep"),
        (Case("ScatterNd", [[3]], [1.0], [3]), "out of range"),
        (Case("ScatterNd", [[0]], [1.0], [3], table="BinaryOp", opType="POW"), "the reduction number 6"),
        (Case("UnravelIndex", [1], [0, 2]), "at least 1"),
        (histogram(SPREAD, -1, bins=0), "0 bins"),
    ],
    ids=str,
)
def test_refuses(case, complaint):
    case.check_refusal(complaint)
