"""What Python programmers expect of any library: DLPack, out=, Ctrl-C, repr, pickle and fork."""

import copy
import os
import pickle
import signal
import threading

import numpy as np
import onnx
import pytest

import tercel
from support import tflite_models
from support.tflite_flow import assign, handle, initializer, read
from support.tiny_models import DIGITS, SEVEN, THREE_OUTPUTS, A, B, difference, from_text

# Ten million trips of a product, which take minutes.
LONG_LOOP = from_text("""
    g (float[200, 200] x, int64 trips) => (float[200, 200] y) {
        y = Loop (trips, , x) <body = b (int64 i, bool go, float[200, 200] u) => (bool on, float[200, 200] v) {
            on = Identity(go)
            v = MatMul(u, x)
        }>
    }""")
IDENTITY = np.eye(200, dtype=np.float32)


class Tensor:
    """An array of another library, which offers nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def succeeds_in_a_child(check):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.fixture
def session():
    return tercel.Session(tercel.load(difference()))


def test_dlpack_and_strided_inputs(session):
    outputs = session.run([Tensor(np.asfortranarray(A)), np.repeat(B, 2, axis=1)[:, ::2]])
    np.testing.assert_array_equal(outputs["y"], A - B)


def test_outputs_go_into_the_callers_arrays(session):
    whole = np.zeros((2, 6), np.float32)
    target = whole[:, 1::2]
    assert session.run([A, B], out={"y": target})["y"] is target
    np.testing.assert_array_equal(whole, np.stack([0 * A, A - B], axis=-1).reshape(2, 6))

    in_place = A.copy()
    session.run([in_place, B], out=[Tensor(in_place)])
    np.testing.assert_array_equal(in_place, A - B)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ({"negated": np.zeros((3, 2), np.float32)}, r"'negated': expected float32\[2,3\], got float32\[3,2\]"),
        ({"negated": np.zeros((2, 3))}, r"'negated': expected float32\[2,3\], got float64\[2,3\]"),
        ({"negated": np.broadcast_to(np.float32(0), (2, 3))}, "expected a writable array, got a read-only one"),
        ({"negated": [0]}, "expected a writable array, got a list"),
        ({"other": A}, "there is no output 'other'"),
    ],
)
def test_nothing_is_written_if_a_target_does_not_fit(out, message):
    good = np.zeros((2, 3), np.int64)
    with pytest.raises(tercel.Error, match=message):
        tercel.Session(tercel.load(THREE_OUTPUTS)).run([A], out={"whole": good} | out)
    assert not good.any()


def test_a_target_that_does_not_fit_leaves_the_state_alone():
    model = tflite_models.Model()
    model.op("CALL_ONCE", out=[], init_subgraph_index=initializer(model, total=[0.0, 0.0]))
    variable = handle(model, "total")
    total = model.op("ADD", read(model, variable, (2,)), model.input(np.ones(2, np.float32)))
    assign(model, variable, total)
    model.outputs = [total]
    session = tercel.Session(tercel.load(bytes(model)))
    with pytest.raises(tercel.Error):
        session.run(model.samples, out=[np.zeros(3, np.float32)])
    assert session.run(model.samples).popitem()[1].tolist() == [1, 1]


@pytest.mark.parametrize("reference", [False, True])
def test_ctrl_c_ends_a_long_run(reference):
    def check():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session = tercel.Session(tercel.load(LONG_LOOP), threads=2, reference=reference)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            session.run([IDENTITY, np.int64(9_999_999)])
        return np.array_equal(session.run([IDENTITY, np.int64(2)])["y"], IDENTITY)

    assert succeeds_in_a_child(check)


def test_repr():
    text = repr(tercel.Session(tercel.load(DIGITS), threads=2))
    assert "digits.onnx" in text and "'image' float32[" in text and "threads=2" in text


def negate(inputs, attributes):
    return -inputs[0]


def test_a_pickle_holds_the_model_and_its_operators(tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(bytes(tflite_models.single("Negate", A, out=tflite_models.result(np.float32, shape=A.shape))))
    model = tercel.load(path, custom_operators={"Negate": negate})
    pickled = pickle.dumps(model)
    path.unlink()
    for twin in (pickle.loads(pickled), copy.deepcopy(model)):
        np.testing.assert_array_equal(tercel.Session(twin).run([A]).popitem()[1], -A)


def test_a_pickle_finds_weights_in_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(onnx.load(DIGITS), "digits.onnx", save_as_external_data=True, location="weights")
    pickled = pickle.dumps(tercel.load("digits.onnx"))
    monkeypatch.chdir("/")
    assert tercel.Session(pickle.loads(pickled)).run([np.load(SEVEN)])["probabilities"].argmax() == 7
    (tmp_path / "weights").unlink()
    with pytest.raises(tercel.Error, match="'weights': can't open"):
        pickle.loads(pickled)


def test_sessions_work_and_end_after_a_fork():
    sessions = [tercel.Session(tercel.load(LONG_LOOP), threads=2) for _ in range(2)]
    inputs = [IDENTITY, np.int64(3)]
    sessions[0].run(inputs)

    def check():
        is_right = np.array_equal(sessions[0].run(inputs)["y"], IDENTITY)
        has_helpers = len(os.listdir("/proc/self/task")) == min(2, len(os.sched_getaffinity(0)))  # noqa: PTH208
        sessions.clear()
        return is_right and has_helpers

    assert succeeds_in_a_child(check)
    np.testing.assert_array_equal(sessions[0].run(inputs)["y"], IDENTITY)


def test_a_session_that_was_running_during_a_fork_is_refused_in_the_child():
    inside, done = threading.Event(), threading.Event()

    def wait(inputs, attributes):
        inside.set()
        done.wait()
        return inputs[0]

    model = tflite_models.single("Wait", A, out=tflite_models.result(np.float32, shape=A.shape))
    session = tercel.Session(tercel.load(bytes(model), custom_operators={"Wait": wait}))
    threading.Thread(target=session.run, args=[[A]]).start()
    inside.wait()

    def check():
        with pytest.raises(tercel.Error, match="when the process forked"):
            session.run([A])
        return True

    try:
        assert succeeds_in_a_child(check)
    finally:
        done.set()
