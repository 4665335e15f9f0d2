"""`--signature`, and what `inspect` says of signatures and state."""

from pathlib import Path

import numpy as np
import pytest

from support.tflite_flow import accumulator


@pytest.fixture
def model():
    Path("model.tflite").write_bytes(bytes(accumulator()))
    np.save("x.npy", np.float32([10, 20]))
    return "model.tflite"


def test_run(cli, model):
    assert cli.outputs(model, "x.npy")["y"].tolist() == [11, 22]
    assert cli.outputs(model, "factor=x.npy", "--signature", "scaled")["y"].tolist() == [10, 40]
    assert cli.refusal("run", model, "x.npy", "--signature", "other") == (
        "model.tflite: there is no signature 'other': the model has 'add', 'scaled'"
    )


def test_bench(cli, model):
    report = cli.json("bench", model, "--signature", "scaled", "--seconds", "0", "--profile", "--reference")
    assert [step["kernel"] for step in report["steps"]] == ["reference mul"]


def test_inspect(cli, model):
    report = cli.json("inspect", model)
    assert report["state"] == {"tensors": 1, "bytes": 8}
    assert [signature["name"] for signature in report["signatures"]] == ["add", "scaled"]
    assert report["signatures"][1]["inputs"] == [{"name": "factor", "dtype": "float32", "shape": [2]}]
    text = cli.result("inspect", model)
    assert "Signatures\n  add " in text
    assert "State\n  tensors  1\n" in text
