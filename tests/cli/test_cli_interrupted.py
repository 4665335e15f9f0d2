"""A full disk or a kill, while a model is being written."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support import trainable

COMMANDS = {
    "convert": "convert in.onnx out.tflite",
    "quantize": "quantize in.onnx out.tflite --calibration data",
    "train": "train in.onnx out.tflite --data data --epochs 1",
}
pytestmark = pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)


@pytest.fixture(autouse=True)
def files(folder):
    Path("in.onnx").write_bytes(trainable.classifier())
    trainable.save_pictures("data", 30)
    Path("out.tflite").write_text("precious")


def test_a_full_disk(cli, folder, command):
    before = set(folder.iterdir())
    done = cli.call(*command.split(), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)))
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1] == "tercel: out.tflite: can't write the file: File too large"
    assert Path("out.tflite").read_text() == "precious"
    assert set(folder.iterdir()) == before


def test_a_kill_in_the_middle_of_writing(cli, command):
    # Half of the first large write gets through, and then the process is killed.
    Path("kill.c").write_text("""
        #include <signal.h>
        #include <stdio.h>
        #include <unistd.h>
        size_t fwrite(const void* data, size_t size, size_t count, FILE* file) {
          if (fileno(file) <= 2) return count;
          if (write(fileno(file), data, size * count / 2) > 0) raise(SIGKILL);
          return 0;
        }""")
    subprocess.run(["cc", "-shared", "-fPIC", "kill.c", "-o", "kill.so"], check=True)
    environment = os.environ | {"LD_PRELOAD": "./kill.so", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    done = subprocess.run([cli.path, *command.split()], env=environment, capture_output=True, timeout=120)
    assert done.returncode == -signal.SIGKILL
    assert Path("out.tflite").read_text() == "precious"
