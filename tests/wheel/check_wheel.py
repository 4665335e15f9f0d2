"""The wheel in `dist`, in a fresh environment. `make test-wheel` builds it and names this file."""

import os
import re
import subprocess
import sys
import zipfile

import pytest

from support.tiny_models import DIGITS, SEVEN

PROJECT = DIGITS.parents[2]
SYSTEM_LIBRARIES = re.compile(r"(ld-linux|linux-vdso|lib(c|m|z|dl|pthread|gcc_s|stdc\+\+))[.-]")


@pytest.fixture(scope="module")
def wheel():
    (path,) = (PROJECT / "dist").glob("tercel-*manylinux*.whl")
    return path


def test_contents(wheel):
    assert wheel.stat().st_size <= 8_000_000
    with zipfile.ZipFile(wheel) as archive:
        assert {"tercel/_core.pyi", "tercel/py.typed", "tercel/compat/tflite.py"} <= set(archive.namelist())
        (metadata,) = (archive.read(name).decode() for name in archive.namelist() if name.endswith("METADATA"))
    assert re.findall(r"Requires-Dist: (\w+)", metadata) == ["numpy"]


def test_it_runs_in_a_fresh_environment(wheel, tmp_path):
    def output_of(*command):
        variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
        return subprocess.run(
            command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE, text=True, check=True
        ).stdout

    output_of(sys.executable, "-m", "venv", "--without-pip", "fresh")
    output_of(sys.executable, "-m", "pip", "--python", "fresh/bin/python", "install", "--quiet", wheel)
    assert output_of("fresh/bin/python", PROJECT / "examples/installed/run.py", DIGITS) == "1\n"
    assert "probabilities" in output_of("fresh/bin/tercel", "run", DIGITS, SEVEN)

    packages = next(tmp_path.glob("fresh/lib/*/site-packages"))
    for binary in (*packages.glob("tercel/_core*.so"), packages / "tercel.scripts/tercel"):
        for line in output_of("ldd", binary).splitlines():
            assert "tercel.libs" in line or SYSTEM_LIBRARIES.search(line), line
