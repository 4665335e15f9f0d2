"""Holds Tercel's results against an oracle's."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import tercel

WAYS_TO_RUN = {"reference": {"reference": True}, "1 thread": {"threads": 1}, "2 threads": {"threads": 2}}


def assert_close(actual, expected, tolerance=1e-5, label="output"):
    """Integers and booleans are equal; floats are within `tolerance` times the largest finite expected magnitude."""
    expected = np.asarray(expected)
    assert actual.dtype == expected.dtype, f"{label}: expected {expected.dtype}, got {actual.dtype}"
    assert actual.shape == expected.shape, f"{label}: expected the shape {expected.shape}, got {actual.shape}"
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected, err_msg=label)
        return

    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    allowed = tolerance * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    # This also demands that NaNs, and infinities of each sign, stand in the same places.
    np.testing.assert_allclose(actual, expected, rtol=0, atol=allowed, equal_nan=True, err_msg=label)


def keep_as_seed(model_bytes, kind):
    """The fuzzers and the test of threads take the small models of the tests."""
    if (folder := os.environ.get("KEEP_MODELS")) and isinstance(model_bytes, bytes) and len(model_bytes) < 8192:
        path = Path(folder, "tflite" if kind == "circle" else kind, f"{hashlib.sha1(model_bytes).hexdigest()}.{kind}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(model_bytes)


def check_model(model_bytes, inputs, expected_outputs, tolerance=1e-5):
    """Runs the model in every way, cold and warm, and compares each output with `assert_close`.

    `inputs` and `expected_outputs` are lists in the model's order, or dicts by name.
    """
    model = tercel.load(model_bytes)
    keep_as_seed(model_bytes, model.format)
    names = [output.name for output in model.outputs]
    if not isinstance(expected_outputs, Mapping):
        assert len(expected_outputs) == len(names), f"expected {len(expected_outputs)} outputs, the model has {names}"
        expected_outputs = dict(zip(names, expected_outputs, strict=True))
    assert sorted(expected_outputs) == sorted(names)

    for way, options in WAYS_TO_RUN.items():
        session = tercel.Session(model, **options)
        for run in ("cold", "warm"):
            outputs = session.run(inputs)
            assert list(outputs) == names
            for name, actual in outputs.items():
                assert_close(actual, expected_outputs[name], tolerance, f"output {name!r} ({way}, {run} run)")
