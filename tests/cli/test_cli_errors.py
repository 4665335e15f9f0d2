"""Wrong usage and unusable models, which all the commands treat alike."""

import re
from pathlib import Path

import pytest

from support.tiny_models import DIGITS, UNSUPPORTED

COMMANDS = ["run", "bench", "inspect"]


def test_help_and_version_are_results(cli):
    assert re.fullmatch(r"tercel \d+\.\d+\.\d+\n", cli.result("--version"))
    for command in COMMANDS:
        assert command in cli.result("--help")
        assert f"tercel {command} [OPTIONS] MODEL" in cli.result(command, "--help")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "expected one of the commands run, bench, inspect"),
        ("walk sub.onnx", "; got 'walk' (see tercel --help)"),
        ("run", "MODEL is required (see tercel run --help)"),
        ("run sub.onnx --fast", "--fast"),
        ("run sub.onnx --output", "--output"),
        ("run sub.onnx --threads 0", "--threads"),
        ("run sub.onnx --threads two", "--threads"),
        ("bench sub.onnx --seconds -1", "--seconds: expected 0 or more, got -1 (see tercel bench --help)"),
        ("bench sub.onnx --seconds nan", "--seconds"),
        ("bench sub.onnx a.npy b.npy --shape a=2,3", "--shape"),
        ("inspect sub.onnx a.npy", "a.npy"),
        ("inspect sub.onnx --ir=fast", "--ir"),
        ("inspect sub.onnx --ir --json", "--ir"),
        *((f"inspect sub.onnx --shape {shape}", "--shape") for shape in ("2,3", "a=2x3", "a=2,", "a=-2,3")),
    ],
)
def test_wrong_usage(cli, arguments, cause):
    assert cause in cli.refusal(*arguments.split(), status=2)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_missing_model(cli, command):
    assert cli.refusal(command, "gone.onnx") == "gone.onnx: can't open the file: No such file or directory"


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "the file is empty"),
        (
            b"Dear colleague,\nhere is the model",
            r"expected a TFLite, Circle, ONNX or MNN model, but the file starts with 'Dear colleague,\x0a'",
        ),
    ],
)
def test_a_foreign_file(cli, save_model, contents, cause):
    assert cli.refusal("inspect", save_model(contents)) == f"model.onnx: {cause}"


@pytest.mark.parametrize("length", [1, 10, 1000, -1])
def test_a_truncated_model(cli, save_model, length):
    assert cli.refusal("inspect", save_model(DIGITS.read_bytes()[:length])).startswith("model.onnx: ")


def test_unsupported_operators_are_listed_together(cli, save_model):
    done = cli.call("run", save_model(UNSUPPORTED))
    assert (done.returncode, done.stdout) == (1, "")
    assert "StringNormalizer" in done.stderr
    assert "TfIdfVectorizer" in done.stderr


def test_the_format_is_told_by_content(cli):
    Path("sub.onnx").rename("sub.tflite")
    assert cli.json("inspect", "sub.tflite")["format"] == "onnx"


def test_a_file_may_be_called_like_a_command(cli):
    Path("sub.onnx").rename("bench")
    Path("b.npy").rename("inspect")
    assert "9 18 27" in cli.result("run", "bench", "a.npy", "inspect")
