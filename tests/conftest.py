import os
import sys
from pathlib import Path

import pytest

# Set before any test imports ONNX Runtime.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# `tercel compile` takes Halide from here, whichever Python the command was built with.
os.environ["VIRTUAL_ENV"] = sys.prefix


def pytest_addoption(parser):
    parser.addoption("--build-dir", default="build", help="where the tercel command and the examples were built")


@pytest.fixture(scope="session")
def build_dir(pytestconfig) -> Path:
    return pytestconfig.rootpath / pytestconfig.getoption("build_dir")
