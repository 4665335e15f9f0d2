"""`convert`, `diff` and `draw_graph`. What they write and find is tested through the command line."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import tercel
from support.onnx_models import run_onnxruntime
from support.tflite_flow import accumulator
from support.tflite_models import Oracle
from support.tiny_models import from_text
from support.twin_models import IMAGE, as_onnx, as_tflite, filters


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.onnx").write_bytes(as_onnx(filters()))
    Path("b.onnx").write_bytes(as_onnx(filters(2)))
    Path("a.tflite").write_bytes(as_tflite(filters()))


def test_convert():
    (want,) = run_onnxruntime(onnx.load("a.onnx"), {"image": IMAGE})
    done = tercel.convert("a.onnx", Path("out.tflite"), {"image": IMAGE}, channels="last")
    assert done.difference < 1e-5 and done.notes == []
    (got,) = Oracle(Path("out.tflite").read_bytes()).run([IMAGE.transpose(0, 2, 3, 1)])
    np.testing.assert_allclose(got.transpose(0, 3, 1, 2), want, atol=1e-5)

    for channels, shape in ((None, (1, 6, 6, 3)), ("first", (1, 3, 6, 6))):
        tercel.convert("a.tflite", "out.onnx", channels=channels)
        assert tercel.load("out.onnx").inputs[0].shape == shape


def test_convert_a_signature_with_state():
    Path("state.tflite").write_bytes(bytes(accumulator()))
    tercel.convert("state.tflite", "out.onnx", {"factor": np.float32([1, 2])}, signature="scaled", expose_state=True)
    factor, total = (port.name for port in onnx.load("out.onnx").graph.input)
    outputs = run_onnxruntime(onnx.load("out.onnx"), {factor: np.float32([2, 3]), total: np.float32([5, 7])})
    assert outputs[0].tolist() == [10, 21]


def test_diff():
    twins = tercel.diff("a.onnx", Path("a.tflite"))
    assert (twins.same, twins.first_divergence, twins.notes, len(twins.layers)) == (True, None, [], 6)

    (want,), (got,) = (run_onnxruntime(onnx.load(name), {"image": IMAGE}) for name in ("a.onnx", "b.onnx"))
    error = np.abs(got - want).max() / np.abs(want).max()
    for inputs in ({"image": IMAGE}, [np.asfortranarray(IMAGE)]):
        found = tercel.diff("a.onnx", "b.onnx", inputs)
        assert found.outputs == [("y", "y", "", "", pytest.approx(error, rel=1e-4))]
        assert not found.same
        assert (found.first_divergence.name_a, found.first_divergence.name_b) == ("conv2", "conv2")
    assert tercel.diff("a.onnx", "b.onnx", [IMAGE], tolerance=error * 1.01).same


def test_diff_of_a_signature():
    Path("state.tflite").write_bytes(bytes(accumulator()))
    found = tercel.diff("state.tflite", "state.tflite", {"factor": np.float32([1, 2])}, signature="scaled")
    assert [layer.operator_a[:3] for layer in found.layers] == ["MUL"]


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: tercel.convert("a.onnx", "a.mnn", channels="middle"), "invalid_input", "expected channels to be"),
        (lambda: tercel.diff("a.onnx", "none.onnx"), "invalid_model", "none.onnx: "),
        (lambda: tercel.diff("a.onnx", "b.onnx", [IMAGE[0]]), "invalid_input", r"a.onnx: .*expected float32\[1,3,6,6"),
        (lambda: tercel.diff("a.onnx", "b.onnx", tolerance=-1), "invalid_input", "expected a tolerance"),
        (lambda: tercel.diff("a.onnx", "b.onnx\0"), "invalid_input", "is not a path"),
        (lambda: tercel.draw_graph("a.onnx", "no/a.dot"), "invalid_input", "no/a.dot: can't write the file"),
    ],
)
def test_errors(call, kind, message):
    with pytest.raises(tercel.Error, match=message) as caught:
        call()
    assert caught.value.kind == kind


def test_draw_graph():
    tercel.draw_graph("a.tflite", Path("a.svg"))
    assert Path("a.svg").read_text().count(">CONV_2D #") == 4


@pytest.mark.parametrize(
    "call", ["convert('slow.onnx', 'out.onnx')", "diff('slow.onnx', 'slow.onnx')", "draw_graph('a.onnx', 'out.svg')"]
)
def test_another_thread_can_send_ctrl_c(call, tmp_path):
    Path("slow.onnx").write_bytes(
        from_text("""
        g (float[200, 200] x) => (float[200, 200] y) <int64 trips = {9999999}> {
            y = Loop (trips, , x) <body = b (int64 i, bool go, float[200, 200] u) => (bool on, float[200, 200] v) {
                on = Identity(go)
                v = MatMul(u, x)
            }>
        }""")
    )
    Path("dot").write_text("#!/bin/sh\nexec sleep 100\n")
    Path("dot").chmod(0o755)
    script = f"""
import os, signal, threading, tercel
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
tercel.{call}
"""
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PYTHONPATH": str(Path(tercel.__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | variables, capture_output=True, timeout=30)
    assert done.returncode == -signal.SIGINT, done.stderr
    assert not list(tmp_path.glob("out.*"))
