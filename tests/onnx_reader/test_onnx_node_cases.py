"""ONNX's own node tests. Each is answered correctly or refused as unsupported, but for those named here."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import tercel
from support.compare import WAYS_TO_RUN
from support.onnx_models import run_onnxruntime

# Raise these as operators are added.
LEAST_PASSING = {"as_written": 1108, "lists_stored": 1149}

# ONNX Runtime fails these too. Tercel is held against it instead, and they don't count as passing.
DISPUTED = re.compile(
    # Expects a window's overhang to count as padding.
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    # Expects log(1 + tiny) to keep the tiny part, from a graph that rounds the sum before it takes the logarithm.
    r"|test_logsoftmax_small_log_probability_float(32|64)_.*_expanded.*"
)

# Chains of float16 operators. Tercel rounds after each, and misses; ONNX Runtime keeps float32 between them.
ROUNDED_TOO_OFTEN = [
    "test_attention_4d_causal_fp16_expanded",
    *(
        f"test_logsoftmax_small_log_probability_float16_axis_{axis}_expanded{version}"
        for axis in (0, 1, -1)
        for version in ("", "_ver18")
    ),
]


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The generators divide by zero and overflow on purpose.
        return collect_testcases(None)


def to_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def as_written(model, inputs):
    return model, inputs


def lists_stored(model, inputs):
    """The tests feed even axes and shapes as inputs. Exported models store them, which lets Tercel read more."""
    stored = onnx.ModelProto()
    stored.CopyFrom(model)
    fed = []
    for index, (info, value) in enumerate(zip(model.graph.input, inputs, strict=True)):
        if index > 0 and getattr(value, "dtype", None) == np.int64 and value.ndim <= 1:
            stored.graph.initializer.append(numpy_helper.from_array(np.asarray(value), info.name))
        else:
            fed.append(value)
    return stored, fed


def assert_matches(actual, expected, case):
    expected = np.asarray(to_array(expected))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
    else:
        rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol  # As in ONNX's own runner.
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, case.atol)


def is_answered(case, prepare):
    """False if the case is refused. Raises if it is answered wrongly."""
    for inputs, outputs in case.data_sets:
        proto, feeds = prepare(case.model, [to_array(value) for value in inputs])
        try:
            model = tercel.load(proto.SerializeToString())
        except tercel.Error as error:
            if error.kind != "unsupported":
                raise
            return False
        if DISPUTED.fullmatch(case.name):
            outputs = run_onnxruntime(proto, {info.name: feed for info, feed in zip(model.inputs, feeds, strict=True)})
        for options in WAYS_TO_RUN.values():
            results = tercel.Session(model, **options).run(feeds)
            for actual, expected in zip(results.values(), outputs, strict=True):
                assert_matches(actual, expected, case)
    return True


@pytest.mark.parametrize("prepare", [as_written, lists_stored])
def test_no_case_is_answered_wrongly(cases, prepare):
    passed = 0
    wrong = []
    for case in cases:
        if case.name in ROUNDED_TOO_OFTEN:
            continue
        try:
            passed += is_answered(case, prepare) and not DISPUTED.fullmatch(case.name)
        except (AssertionError, tercel.Error) as error:
            wrong.append(f"{case.name}: {' '.join(str(error).split())[:200]}")
    print(f"{passed} of {len(cases)} node tests pass")
    assert not wrong, "\n".join(wrong)
    assert passed >= LEAST_PASSING[prepare.__name__]


@pytest.mark.xfail(raises=AssertionError, reason="float16 values are rounded between operators")
@pytest.mark.parametrize("name", ROUNDED_TOO_OFTEN)
def test_chains_of_float16_operators(cases, name):
    assert is_answered(next(case for case in cases if case.name == name), as_written)
