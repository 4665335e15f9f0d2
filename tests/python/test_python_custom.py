"""Python functions as operators."""

import gc
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from flatbuffers import flexbuffers
from numpy.testing import assert_array_equal

import tercel
from support.tflite_models import Model, floats, result

X = floats(2, 3)


def file_of(*more, outputs=1, options=None):
    """Twice each output of Mine(-x, *more)."""
    model = Model()
    out = [result(np.float32, shape=X.shape) for _ in range(outputs)]
    options = None if options is None else list(options)
    for y in model.op("Mine", model.op("NEG", X), *more, out=out, custom_options=options):
        model.op("MUL", y, 2.0)
    return bytes(model)


@pytest.fixture(params=[False, True], ids=["fast", "reference"])
def open_session(request):
    return lambda function, file=None: tercel.Session(
        tercel.load(file or file_of(), custom_operators={"Mine": function}), reference=request.param
    )


def test_inputs_are_the_functions_own(open_session):
    kept = []

    def function(inputs, attributes):
        kept.append(inputs)
        inputs[2] += 1
        return [inputs[0] + inputs[2], np.asfortranarray(inputs[0])]

    session = open_session(function, file_of(None, [1.0], None, outputs=2))
    for x in (X, X + 1, X + 2):
        first, second = session.run([x]).values()
        assert_array_equal(first, 2 * (2 - x))
        assert_array_equal(second, -2 * x)
    del session
    assert_array_equal(kept[0][0], -X)
    assert [array is None for array in kept[0]] == [False, True, False, True]


def attributes_from(open_session, options):
    seen = {}
    open_session(lambda inputs, attributes: seen.update(attributes) or inputs, file_of(options=options)).run([X])
    return seen


def test_a_map_of_options_becomes_attributes(open_session):
    options = {"n": -3, "on": True, "gain": 0.5, "mode": "up", "sizes": [1, 2], "mixed": [1, 2.5], "names": ["a", "b"]}
    attributes = attributes_from(open_session, flexbuffers.Dumps(options | {"blob": b"\1\2"}))
    assert_array_equal(attributes.pop("blob"), np.uint8([1, 2]), strict=True)
    assert attributes == options
    assert attributes_from(open_session, None) == {}


@pytest.mark.parametrize("options", [b"\1\0\0\0\7", flexbuffers.Dumps({"a": {"b": 1}}), flexbuffers.Dumps([1])])
def test_other_options_stay_bytes(open_session, options):
    assert {key: array.tobytes() for key, array in attributes_from(open_session, options).items()} == {
        "options": options
    }


def test_exceptions_pass_through(open_session):
    session = open_session(lambda inputs, _: inputs[0] * (1 // int(inputs[0].any())))
    with pytest.raises(ZeroDivisionError):
        session.run([0 * X])
    assert_array_equal(*session.run([X]).values(), -2 * X)


@pytest.mark.parametrize("returned", [X[0], X.astype(np.float64), [X, X], []], ids=["shape", "type", "two", "none"])
def test_results_must_be_as_declared(open_session, returned):
    with pytest.raises(tercel.Error, match="Mine #1"):
        open_session(lambda *_: returned).run([X])


def test_wrong_types(open_session):
    with pytest.raises(TypeError, match="must return arrays of numbers, got None"):
        open_session(lambda *_: None).run([X])
    with pytest.raises(TypeError, match="expected a name and a function, got 'Mine': 3"):
        open_session(3)
    with pytest.raises(tercel.Error, match="unsupported operators: Mine"):
        tercel.load(file_of(), custom_operators={"Other": print})


def test_a_function_takes_the_place_of_a_builtin():
    operators = {"Mine": lambda inputs, _: inputs, "NEG": lambda inputs, _: inputs}
    model = Model()
    model.op("NEG", X, out=result(np.float32, shape=X.shape))
    assert_array_equal(*tercel.Session(tercel.load(bytes(model), custom_operators=operators)).run([X]).values(), X)


def test_a_function_cannot_use_its_own_session(open_session):
    session = open_session(lambda inputs, _: session.run(inputs))
    with pytest.raises(tercel.Error, match="the session that is running it"):
        session.run([X])


def test_threads_share_a_session(open_session):
    session = open_session(lambda inputs, _: inputs[0] + 1)
    with ThreadPoolExecutor(4) as pool:
        for i, outputs in enumerate(pool.map(lambda i: session.run([X + i]), range(100))):
            assert_array_equal(*outputs.values(), 2 * (1 - (X + i)))


def test_a_function_lives_as_long_as_its_session_and_no_longer(open_session):
    def function(inputs, _):
        return inputs

    session, alive = open_session(function), weakref.ref(function)
    function.cycle = session
    del function
    gc.collect()
    assert_array_equal(*session.run([X]).values(), -2 * X)
    del session
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("busy", [False, True], ids=["idle", "while a daemon thread runs"])
def test_exit(tmp_path, busy):
    (tmp_path / "model.tflite").write_bytes(file_of())
    script = f"""
import threading, numpy, tercel
running = threading.Event()
def mine(inputs, attributes):
    running.set()
    return inputs
model = tercel.load("model.tflite", custom_operators={{"Mine": mine}})
session = tercel.Session(model, threads=2)
def work():
    while session.run([numpy.ones((2, 3), "float32")]) and {busy}:
        pass
threading.Thread(target=work, daemon={busy}).start()
running.wait()
"""
    environment = os.environ | {"PYTHONPATH": str(Path(tercel.__file__).resolve().parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    assert busy or done.stderr == ""  # What a thread still holds is reported as a leak.
