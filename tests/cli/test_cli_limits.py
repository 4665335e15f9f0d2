"""TERCEL_LIMITS and --timeout."""

import numpy as np
import pytest

from support.tiny_models import COUNTING_LOOP, from_text


def test_a_limit_from_the_environment(cli, save_model, monkeypatch):
    model = save_model(from_text("g () => (float[300] y) { n = Constant<value_ints=[300]>() y = ConstantOfShape(n) }"))
    monkeypatch.setenv("TERCEL_LIMITS", "nodes=9,tensor_bytes=1K")
    assert cli.refusal("run", model).endswith("1200 bytes, over the limit tensor_bytes=1024 (see TERCEL_LIMITS)")
    monkeypatch.setenv("TERCEL_LIMITS", "tensor_bytes=1200")
    assert cli.outputs(model)["y"].shape == (300,)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("memory", "expected NAME=NUMBER, got 'memory'"),
        ("memory=", "expected a number such as 1000 or 2G, got ''"),
        ("memory=1.5G", "expected a number such as 1000 or 2G, got '1.5G'"),
        ("memory=99999999T", "expected a number such as 1000 or 2G, got '99999999T'"),
        ("memory=0", "the limit memory must be at least 1, got 0"),
        ("nesting=1000", "the limit nesting can be at most 64, got 1000"),
        ("ram=1G", "there is no limit 'ram': expected one of memory, tensor_bytes"),
    ],
)
def test_malformed_limits(cli, monkeypatch, settings, cause):
    monkeypatch.setenv("TERCEL_LIMITS", settings)
    assert cli.refusal("inspect", "sub.onnx").startswith(f"TERCEL_LIMITS: {cause}")


def test_the_members_of_an_archive_count_together(cli, monkeypatch):
    np.savez_compressed("bomb.npz", a=np.zeros(600_000, np.uint8), b=np.zeros(600_000, np.uint8))
    monkeypatch.setenv("TERCEL_LIMITS", "unpacked_bytes=1M")
    message = cli.refusal("run", "sub.onnx", "bomb.npz")
    assert "bomb.npz: member 'b.npy': the archive unpacks to" in message
    assert "over the limit unpacked_bytes=1048576" in message


def test_an_archive_that_is_not_compressed_may_have_any_size(cli, monkeypatch):
    np.savez("plain.npz", a=np.load("a.npy"), b=np.load("b.npy"))
    monkeypatch.setenv("TERCEL_LIMITS", "unpacked_bytes=1")
    assert cli.outputs("sub.onnx", "plain.npz")


def test_a_timeout(cli, save_model, monkeypatch):
    monkeypatch.setenv("TERCEL_LIMITS", "loop_iterations=1T")
    np.save("x.npy", np.zeros(1, np.float32))
    np.save("n.npy", np.int64(2**40))
    arguments = ["run", save_model(COUNTING_LOOP), "x.npy", "n.npy", "--timeout"]
    assert cli.refusal(*arguments, "0.05") == "model.onnx: the run took more than its 0.05 seconds"
    assert "--timeout" in cli.refusal(*arguments, "0", status=2)
