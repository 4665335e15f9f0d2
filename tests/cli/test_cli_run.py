"""What `tercel run` prints and saves."""

import io
import resource
import stat
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.tiny_models import DIGITS, SEVEN, THREE_OUTPUTS, A, B, assert_three_outputs_of_a, identity

SUBTRACT = ("run", "sub.onnx", "a.npy", "b.npy")


@pytest.mark.parametrize("options", ["", "--threads 2", "--reference"])
def test_a_network_agrees_with_onnx_runtime(cli, options):
    (expected,) = onnxruntime.InferenceSession(DIGITS).run(None, {"image": np.load(SEVEN)})
    probabilities = cli.outputs(DIGITS, SEVEN, *options.split())["probabilities"]
    assert_allclose(probabilities, expected, rtol=1e-4)
    assert probabilities.argmax() == 7


def test_outputs_keep_their_names_order_and_types(cli, save_model):
    assert_three_outputs_of_a(cli.outputs(save_model(THREE_OUTPUTS), "a.npy"))


def test_small_outputs_are_printed_whole(cli, save_model):
    assert cli.result("run", save_model(THREE_OUTPUTS), "a.npy").splitlines() == [
        "whole: int64[2,3]",
        "  values  10 20 30 40 50 60",
        "large: bool[2,3]",
        "  values  false false true true true true",
        "negated: float32[2,3]",
        "  values  -10 -20 -30 -40 -50 -60",
    ]


def test_large_outputs_are_summarised(cli, save_model):
    values = np.arange(20, dtype=np.float32).reshape(4, 5)
    values[0, :2] = np.nan, 99.5
    np.save("x.npy", values)
    assert cli.result("run", save_model(identity("float32", (4, 5))), "x.npy").splitlines()[:5] == [
        "y: float32[4,5]",
        "  NaN      1 of 20 values",
        "  range    2 to 99.5",
        "  largest  99.5 at [0,1]",
        "           19 at [3,4]",
    ]


def test_the_output_replaces_a_file_behind_its_link_and_keeps_its_mode(cli):
    target = Path("target.npz")
    target.write_text("old")
    target.chmod(0o640)
    Path("out.npz").symlink_to(target)
    assert_array_equal(cli.outputs(*SUBTRACT[1:])["y"], A - B)
    assert Path("out.npz").is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_the_output_may_be_a_pipe(cli):
    done = cli.call(*SUBTRACT, "--output", "/dev/stdout", text=False)
    assert_array_equal(np.load(io.BytesIO(done.stdout))["y"], A - B)


def test_a_failure_leaves_the_folder_as_it_was(cli, folder):
    def contents():
        return {path: path.read_bytes() for path in folder.iterdir()}

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    Path("old.npz").write_text("precious")
    before = contents()
    for output in ("old.npz", "new.npz"):
        cli.refusal("run", "sub.onnx", "a.npy", "--output", output)
        message = cli.refusal(*SUBTRACT, "--output", output, preexec_fn=limit_file_size)
        assert message == f"{output}: can't write the file: File too large"
        assert contents() == before


@pytest.mark.parametrize(("path", "cause"), [("gone/out.npz", "No such file or directory"), (".", "Is a directory")])
def test_an_output_that_cannot_be_written(cli, path, cause):
    assert cli.refusal(*SUBTRACT, "--output", path) == f"{path}: can't write the file: {cause}"


def test_a_full_standard_output_is_a_failure(cli):
    with Path("/dev/full").open("w") as full:
        assert cli.refusal(*SUBTRACT, stdout=full) == "can't write to standard output: No space left on device"
