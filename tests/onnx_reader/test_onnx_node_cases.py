"""ONNX's own node tests, run through `tercel.onnx_backend`.

To list what fails or is refused among the cases whose names or operators match some patterns (or among all):

    PYTHONPATH=build/python:tests python tests/onnx_reader/test_onnx_node_cases.py Resize GridSample

With `--onnxruntime` it runs ONNX Runtime instead. The cases take a while to generate, so this keeps them in build/.
"""

import pickle
import re
import sys
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest

import tercel
from support.compare import WAYS_TO_RUN
from support.node_cases import generate_cases, is_in_scope, is_random, nodes_of, to_array
from support.onnx_models import run_onnxruntime
from tercel import onnx_backend

# What these expect doesn't follow from their graphs. ONNX Runtime misses them too, and Tercel is held against it.
DISPUTED = re.compile(
    # Expects a window's overhang to count as padding.
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    # Expects log(1 + tiny) to keep the tiny part, from a graph that rounds the sum before it takes the logarithm.
    r"|test_logsoftmax_small_log_probability_float(32|64)_.*_expanded(_ver18)?"
)

# These miss their tolerance by a rounding error. They run as expected failures.
NEAR_MISSES = [
    "test_dft_inverse",  # Expects 1.9e-7 where the transform is 0.
    "test_dft_inverse_opset19",
]


def assert_matches(actual, expected, case):
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_matches(*pair, case)
        return
    actual, expected = np.asarray(actual), np.asarray(to_array(expected))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"got {actual.dtype}{actual.shape}"
    if expected.dtype.kind in "biuO":
        np.testing.assert_array_equal(actual, expected)
    else:
        rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol  # As in ONNX's own runner.
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, case.atol)


def run_in_onnxruntime(model, inputs):
    feeds = [np.asarray(x) if isinstance(x, np.generic) else x for x in inputs]
    return run_onnxruntime(model, {port.name: x for port, x in zip(model.graph.input, feeds, strict=True)})


RUNS_IN_TERCEL = [partial(onnx_backend.run_model, **options) for options in WAYS_TO_RUN.values()]


def outcome_of(case, runs=RUNS_IN_TERCEL):
    """One of "passed", "refused", "wrong" and "failed", and a message."""
    try:
        for inputs, outputs in case.data_sets:
            for run in runs:
                assert_matches(run(case.model, [to_array(value) for value in inputs]), list(outputs), case)
    except Exception as error:
        is_refusal = isinstance(error, tercel.Error) and error.kind == "unsupported"
        outcome = "refused" if is_refusal else "wrong" if isinstance(error, AssertionError) else "failed"
        return outcome, " ".join(str(error).split())[:300]
    return "passed", ""


@pytest.fixture(scope="module")
def cases():
    return generate_cases()


def as_held(case):
    """The case, with what Tercel is held to if that isn't what it expects."""
    if DISPUTED.fullmatch(case.name):
        return replace(case, data_sets=[(x, run_in_onnxruntime(case.model, x)) for x, _ in case.data_sets])
    return case


def assert_all(cases, expected):
    assert cases
    outcomes = {case.name: outcome_of(case) for case in cases}
    others = [f"{name} {outcome}: {message}" for name, (outcome, message) in outcomes.items() if outcome != expected]
    assert not others, "\n".join(others)


def test_cases_in_scope_pass(cases):
    chosen = [
        case for case in cases if is_in_scope(case.model) and not is_random(case) and case.name not in NEAR_MISSES
    ]
    assert_all([as_held(case) for case in chosen], "passed")


@pytest.mark.xfail(raises=AssertionError, strict=True, reason="misses by a rounding error")
@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses(cases, name):
    assert_all([case for case in cases if case.name == name], "passed")


def test_random_cases_give_the_expected_types(cases):
    for case in (case for case in cases if is_random(case) and is_in_scope(case.model)):
        inputs, outputs = case.data_sets[0]
        results = onnx_backend.run_model(case.model, inputs)
        assert [(x.dtype, x.shape) for x in results] == [(x.dtype, x.shape) for x in outputs]


def test_other_cases_are_refused(cases):
    assert_all([case for case in cases if not is_in_scope(case.model)], "refused")


def test_the_rest_of_the_interface():
    node = onnx.helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert onnx_backend.run_node(node, [np.float32([1, 3]), np.float32(2)])["y"].tolist() == [1, 2]
    assert not onnx_backend.is_compatible(onnx.ModelProto())
    with pytest.raises(ValueError, match="CUDA"):
        onnx_backend.prepare(onnx.ModelProto(), "CUDA")


def report(arguments):
    kept = Path(tercel.__file__).parents[2] / f"onnx-{onnx.__version__}-node-cases.pickle"
    if not kept.exists():
        kept.write_bytes(pickle.dumps(generate_cases()))
    runs = [run_in_onnxruntime] if "--onnxruntime" in arguments else RUNS_IN_TERCEL
    pattern = re.compile("|".join(word for word in arguments if word != "--onnxruntime"), re.IGNORECASE)
    counts = Counter()
    for case in pickle.loads(kept.read_bytes()):
        if pattern.search(case.name) or any(pattern.fullmatch(node.op_type) for node in nodes_of(case.model.graph)):
            in_scope = is_in_scope(case.model)
            if in_scope and is_random(case):
                counts["random"] += 1
                continue
            outcome, message = outcome_of(case, runs)
            counts[outcome + ("" if in_scope else " out of scope")] += 1
            if outcome != ("passed" if in_scope else "refused"):
                print(f"{case.name} {outcome}: {message}")
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())))


if __name__ == "__main__":
    report(sys.argv[1:])
