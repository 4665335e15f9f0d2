import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support import tiny_models

# By default a sanitizer exits with 1, as a refused model does.
SANITIZER_OPTIONS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}


class Program:
    """Calls a program, and holds each call to the rules for exit statuses and the two streams."""

    def __init__(self, path, prefix):
        self.path, self.prefix = path, prefix

    def call(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        return subprocess.run([self.path, *arguments], env=os.environ | SANITIZER_OPTIONS, timeout=120, **options)

    def result(self, *arguments):
        """Standard output, of a call that succeeds without a message."""
        done = self.call(*arguments)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def json(self, *arguments):
        (line,) = self.result(*arguments, "--json").splitlines()
        return json.loads(line)

    def outputs(self, *arguments):
        """The arrays that `run --output` saves."""
        assert self.result("run", *arguments, "--output", "out.npz") == ""
        with np.load("out.npz") as archive:
            return dict(archive)

    def refusal(self, *arguments, status=1, **options):
        """The one message of a call that fails and prints no result."""
        done = self.call(*arguments, **options)
        assert done.returncode == status, done.stderr
        assert not done.stdout
        (line,) = done.stderr.splitlines()
        assert line.startswith(self.prefix)
        return line.removeprefix(self.prefix)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test starts in a folder of its own, with sub.onnx and its operands a.npy and b.npy."""
    monkeypatch.chdir(tmp_path)
    Path("sub.onnx").write_bytes(tiny_models.difference())
    np.save("a.npy", tiny_models.A)
    np.save("b.npy", tiny_models.B)
    return tmp_path


@pytest.fixture
def save_model():
    def save(contents):
        Path("model.onnx").write_bytes(contents)
        return "model.onnx"

    return save


@pytest.fixture
def cli(build_dir):
    return Program(build_dir / "tercel", "tercel: ")


@pytest.fixture
def digits_example(build_dir):
    return Program(build_dir / "examples/digits", "error: ")
