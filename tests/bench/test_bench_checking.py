import numpy as np
import pytest

from bench.checking import Task, Verdict, is_exact, judge, relative_error
from bench.generated import check_activations


def detections(*rows):
    """Each row is a box, a class and a score."""
    boxes, classes, scores = (np.array([column], np.float32) for column in zip(*rows, strict=True))
    return [boxes, classes, scores, np.array([len(rows)], np.float32)]


@pytest.mark.parametrize(
    ("integer", "real", "exact"), [(10**6, 1.000001, True), (10**6 + 1, 1, False), (10**6, 1.001, False)]
)
def test_exact_means_equal_integers_and_nearly_equal_floats(integer, real, exact):
    assert is_exact([np.int32([integer]), np.float32([real])], [np.int32([10**6]), np.float32([1])]) == exact


def test_error_is_relative_to_the_largest_output_and_does_not_wrap():
    assert relative_error(np.uint8([0, 200]), np.uint8([10, 200])) == pytest.approx(0.05)


@pytest.mark.parametrize(
    ("got", "wrong"),
    [
        ([[1, 2, 3], [4, 5, 6.0001]], False),
        ([[1, 2, 3], [4, 5, 7]], True),
        ([[1, 2, 3], [4, 5, np.nan]], True),
        ([[1, 2], [3, 4], [5, 6]], True),
    ],
)
def test_floats_may_differ_only_by_rounding(got, wrong):
    want = np.float32([[[1, 2, 3], [4, 5, 6]]])
    assert bool(judge([np.float32(got)], [want], Task.VALUES, quantized=False).fault) == wrong


@pytest.mark.parametrize(
    ("got", "verdict"),
    [
        ([-128, 100, 100], Verdict("exact")),
        ([-100, 20, 60], Verdict("±80")),
        ([127, 100, 100], Verdict("±255", "changed top class")),
    ],
)
def test_integer_classifier_is_wrong_only_if_its_top_class_changes(got, verdict):
    assert judge([np.int8([got])], [np.int8([[-128, 100, 100]])], Task.CLASSES, quantized=True) == verdict


@pytest.mark.parametrize(
    ("got", "wrong"),
    [
        ([([0.6, 0.6, 0.9, 0.9], 7, 0.49), ([0, 0.01, 0.5, 0.5], 1, 0.48)], False),
        ([([0, 0, 0.5, 0.5], 2, 0.51), ([0.6, 0.6, 0.9, 0.9], 3, 0.2)], True),
        ([([0.5, 0.5, 1, 1], 1, 0.51), ([0.6, 0.6, 0.9, 0.9], 3, 0.2)], True),
        ([([0, 0, 0.5, 0.5], 1, 0.51), ([0, 0.6, 0.3, 0.9], 3, 0.9)], True),
    ],
    ids=["reordered", "other class", "moved", "invented"],
)
def test_only_confident_detections_count(got, wrong):
    want = detections(([0, 0, 0.5, 0.5], 1, 0.51), ([0.6, 0.6, 0.9, 0.9], 3, 0.2))
    assert bool(judge(detections(*got), want, Task.DETECTIONS, quantized=True).fault) == wrong


@pytest.mark.parametrize("size", [1e-6, 1e6, np.nan])
def test_generated_model_with_unhealthy_activations_is_refused(size):
    with pytest.raises(ValueError, match="activation late"):
        check_activations({"early": np.ones(4), "late": np.full(4, size)})
