"""The arguments and the two streams of `tercel convert`."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from support import tflite_models
from support.onnx_models import run_onnxruntime
from support.tflite_flow import accumulator
from support.tiny_models import A, B
from support.twin_models import as_onnx, as_tflite, filters


def input_shape(cli, model):
    return cli.json("inspect", model)["inputs"][0]["shape"]


def test_it_prints_the_difference(cli):
    assert cli.result("convert", "sub.onnx", "out.tflite", "a.npy", "b.npy") == "out.tflite: largest difference 0\n"
    (got,) = tflite_models.Oracle(Path("out.tflite").read_bytes()).run([A, B])
    np.testing.assert_array_equal(got, A - B)


def test_channels(cli):
    Path("first.onnx").write_bytes(as_onnx(filters()))
    Path("last.tflite").write_bytes(as_tflite(filters()))
    cli.result("convert", "first.onnx", "out.tflite", "--channels-last")
    cli.result("convert", "last.tflite", "out.onnx", "--channels-first")
    assert (input_shape(cli, "out.tflite"), input_shape(cli, "out.onnx")) == ([1, 6, 6, 3], [1, 3, 6, 6])


def test_a_signature_with_state(cli):
    Path("state.tflite").write_bytes(bytes(accumulator()))
    assert cli.call("convert", "state.tflite", "out.onnx", "--signature", "scaled", "--expose-state").returncode == 0
    model = onnx.load("out.onnx")
    feeds = {"factor": np.float32([2, 3]), model.graph.input[1].name: np.float32([5, 7])}
    assert run_onnxruntime(model, feeds)[0].tolist() == [10, 21]


def test_a_model_that_can_t_be_run_is_not_compared(cli):
    Path("custom.tflite").write_bytes(bytes(tflite_models.single("Unheard", A)))
    done = cli.call("convert", "custom.tflite", "out.circle")
    assert (done.returncode, done.stdout) == (0, "out.circle: not compared\n")
    assert "Unheard" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("", 2, "OUT is required"),
        ("out.tflite --channels-last --channels-first", 2, "--channels-first"),
        ("out.tflite a.npy b.npy --shape a=2,3", 2, "--shape"),
        ("out.tflite a.npy", 1, "no INPUT was given for 'b'"),
        ("out.tflite --shape a=2,4", 1, "float32[2,3]"),
    ],
)
def test_refusals(cli, arguments, status, cause):
    assert cause in cli.refusal("convert", "sub.onnx", *arguments.split(), status=status)
    assert not Path("out.tflite").exists()
