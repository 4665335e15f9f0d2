"""`tercel inspect` and `tercel bench`."""

import json
import re

import pytest

from support.tiny_models import DIGITS, SEVEN, difference, identity

QUICK = ("--seconds", "0")


def test_inspect_as_json(cli):
    report = cli.json("inspect", DIGITS)
    assert report["format"] == "onnx"
    assert report["inputs"] == [{"name": "image", "dtype": "float32", "shape": [1, 1, 28, 28]}]
    assert report["outputs"] == [{"name": "probabilities", "dtype": "float32", "shape": [1, 10]}]
    assert report["operator_counts"] == {"Conv": 3, "Relu": 3, "MaxPool": 3, "Reshape": 1, "Gemm": 1, "Softmax": 1}


def test_inspect_as_text(cli):
    report = cli.result("inspect", DIGITS)
    assert report.startswith(f"{DIGITS}: onnx\n\nInputs\n  image  float32[1,1,28,28]\n")
    assert "Operators (12)\n  Conv     3\n" in report
    assert re.search(r"Cost\n  multiply-adds .*\n  weights .*\n  arena ", report)


@pytest.mark.parametrize("option", ["--ir", "--ir=read", "--ir=optimized"])
def test_inspect_prints_the_ir(cli, option):
    assert "softmax" in cli.result("inspect", option, DIGITS).lower()


def test_open_dimensions_wait_for_a_shape(cli, save_model):
    model = save_model(identity("float32", ["batch", None]))
    report = cli.json("inspect", model)
    assert report["inputs"][0]["shape"] == ["batch", None]
    assert report["cost"] is None
    advice = "give --shape NAME=SIZE,SIZE,... for the open dimensions of 'x' float32[batch,?]"
    assert advice in cli.result("inspect", model)
    assert advice in cli.refusal("bench", model)

    assert cli.json("inspect", model, "--shape", "x=4,5")["cost"]["input_shapes"] == [[4, 5]]
    assert cli.json("bench", model, "--shape", "x=4,5", *QUICK)["runs"] == 3


def test_a_named_size_reaches_the_other_inputs(cli, save_model):
    model = save_model(difference(shape=["rows", "columns"]))
    assert cli.json("inspect", "--shape", "b=4,5", model)["cost"]["input_shapes"] == [[4, 5], [4, 5]]


def test_an_open_batch_is_taken_as_one(cli, save_model):
    done = cli.call("inspect", save_model(identity("float32", ["batch", 3])), "--json")
    assert json.loads(done.stdout)["cost"]["input_shapes"] == [[1, 3]]
    assert "first dimension of 'x' as 1" in done.stderr


def test_a_shape_that_does_not_fit(cli):
    message = cli.refusal("inspect", "sub.onnx", "--shape", "a=2,4")
    assert message == "--shape of input 'a': expected float32[2,3], got [2,4]"
    assert "no input called 'c'" in cli.refusal("inspect", "sub.onnx", "--shape", "c=2,3")


@pytest.mark.parametrize("inputs", [[], [SEVEN]], ids=["seeded", "given"])
def test_bench_as_json(cli, inputs):
    report = cli.json("bench", DIGITS, *inputs, "--threads", "2", *QUICK)
    assert 0 < report["min_ms"] <= report["p10_ms"] <= report["median_ms"]
    assert report["load_ms"] > 0
    assert (report["runs"], report["threads"], report["reference"]) == (3, 2, False)
    assert "steps" not in report


def test_bench_as_text(cli):
    report = cli.result("bench", "sub.onnx", "--reference", *QUICK)
    assert re.match(r"3 runs on 1 thread, reference kernels\n  median +[\d.]+ [num]?s\n", report)


def test_bench_checks_its_inputs(cli):
    assert "expected float32[1,1,28,28], got float32[2,3]" in cli.refusal("bench", DIGITS, "a.npy")
