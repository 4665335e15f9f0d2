"""ONNX's own node tests, run through `tercel.onnx_backend`.

To list what fails or is refused among the cases whose names or operators match some patterns (or among all):

    PYTHONPATH=build/python:tests python tests/onnx_reader/test_onnx_node_cases.py Resize GridSample

With `--onnxruntime` it runs ONNX Runtime instead. The cases take a while to generate, so this keeps them in build/.
"""

import pickle
import re
import sys
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import tercel
from support.compare import WAYS_TO_RUN
from support.onnx_models import run_onnxruntime
from tercel import onnx_backend

ELEMENT_TYPES = {
    getattr(TensorProto, name)
    for name in ("UNDEFINED", "BOOL", "FLOAT16", "BFLOAT16", "FLOAT", "DOUBLE")
    + tuple(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
}
OPERATORS_OUT_OF_SCOPE = re.compile(r"ImageDecoder|.*Sequence(?<!ReverseSequence).*|Optional.*|TfIdfVectorizer")

# ONNX Runtime fails these too. Tercel is held against it instead, and they don't count as passing.
DISPUTED = re.compile(
    # Expects a window's overhang to count as padding.
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    # Expects log(1 + tiny) to keep the tiny part, from a graph that rounds the sum before it takes the logarithm.
    r"|test_logsoftmax_small_log_probability_float(32|64)_.*_expanded.*"
)


def generate_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The generators divide by zero and overflow on purpose.
        return collect_testcases(None)


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g)


def is_in_scope(model):
    """Whether it has only operators of the default domain, on tensors of the element types that Tercel has."""
    ports = [*model.graph.input, *model.graph.output]
    nodes = list(nodes_of(model.graph))
    types = {port.type.tensor_type.elem_type for port in ports}
    types |= {attribute.i for node in nodes for attribute in node.attribute if attribute.name == "to"}
    return (
        all(port.type.HasField("tensor_type") for port in ports)
        and types <= ELEMENT_TYPES
        and not any(node.domain or OPERATORS_OUT_OF_SCOPE.fullmatch(node.op_type) for node in nodes)
    )


def to_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else value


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
    return run_onnxruntime(model, {port.name: x for port, x in zip(model.graph.input, inputs, strict=True)})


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


def test_no_case_is_answered_wrongly(cases):
    outcomes = {case.name: outcome_of(case) for case in cases if not DISPUTED.fullmatch(case.name)}
    wrong = [name for name, (outcome, _) in outcomes.items() if outcome in ("wrong", "failed")]
    assert all("16" in name and "_expanded" in name for name in wrong), wrong
    assert Counter(outcome for outcome, _ in outcomes.values())["passed"] >= 1108


def report(arguments):
    kept = Path(tercel.__file__).parents[2] / f"onnx-{onnx.__version__}-node-cases.pickle"
    if not kept.exists():
        kept.write_bytes(pickle.dumps(generate_cases()))
    runs = [run_in_onnxruntime] if "--onnxruntime" in arguments else RUNS_IN_TERCEL
    pattern = re.compile("|".join(word for word in arguments if word != "--onnxruntime"), re.IGNORECASE)
    counts = Counter()
    for case in pickle.loads(kept.read_bytes()):
        if pattern.search(case.name) or any(pattern.fullmatch(node.op_type) for node in nodes_of(case.model.graph)):
            outcome, message = outcome_of(case, runs)
            in_scope = is_in_scope(case.model)
            counts[outcome + ("" if in_scope else " out of scope")] += 1
            if outcome != ("passed" if in_scope else "refused"):
                print(f"{case.name} {outcome}: {message}")
    print(", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())))


if __name__ == "__main__":
    report(sys.argv[1:])
