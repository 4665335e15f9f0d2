"""`cmake --install`, and the examples that use what it installs."""

import os
import shutil
import subprocess
import sys

import pytest

from support.tiny_models import DIGITS
from support.twin_models import as_onnx, as_tflite, filters

EXAMPLES = DIGITS.parents[1] / "installed"


def output_of(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_comparison(program, folder, **variables):
    a, b, picture = folder / "a.onnx", folder / "b.tflite", folder / "a.dot"
    a.write_bytes(as_onnx(filters()))
    b.write_bytes(as_tflite(filters(2)))
    assert output_of(program, a, b, picture, **variables) == "relu2\n"
    assert picture.read_text().startswith("digraph")
    failed = subprocess.run([program, a, "none", picture], env=os.environ | variables, capture_output=True, check=False)
    assert (failed.returncode, failed.stderr.startswith(b"error: none")) == (1, True)


def exported_by(library):
    return output_of("nm", "--dynamic", "--defined-only", "--demangle", "--format=just-symbols", library).splitlines()


@pytest.fixture(scope="module")
def prefix(build_dir, tmp_path_factory):
    """It is moved after the installation, as packages are."""
    first = tmp_path_factory.mktemp("prefix") / "first"
    output_of("cmake", "--install", build_dir, "--prefix", first)
    return first.rename(first.with_name("moved"))


def test_a_cmake_project_links_it_from_c_and_cxx(prefix, tmp_path):
    source = shutil.copytree(EXAMPLES, tmp_path / "source")
    output_of("cmake", "-GNinja", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    for program in (tmp_path / "run_from_c", tmp_path / "run_from_cxx"):
        assert output_of(program, DIGITS) == "1\n"
        failed = subprocess.run([program, "missing.onnx"], capture_output=True, text=True, check=False)
        assert (failed.returncode, failed.stderr.startswith("error: missing.onnx")) == (1, True)
    check_comparison(tmp_path / "compare", tmp_path)


def test_pkg_config(prefix, tmp_path):
    (folder,) = prefix.glob("lib*/**/pkgconfig")
    flags = output_of("pkg-config", "--cflags", "--libs", "tercel", PKG_CONFIG_PATH=str(folder)).split()
    output_of("cc", "-std=c99", "-pedantic", "-Wall", "-Werror", EXAMPLES / "run.c", *flags, "-o", tmp_path / "run")
    assert output_of(tmp_path / "run", DIGITS, LD_LIBRARY_PATH=str(folder.parent)) == "1\n"


def test_pkg_config_for_the_tools(prefix, tmp_path):
    (folder,) = prefix.glob("lib*/**/pkgconfig")
    flags = output_of("pkg-config", "--cflags", "--libs", "tercel-tools", PKG_CONFIG_PATH=str(folder)).split()
    output_of("c++", "-std=c++20", EXAMPLES / "compare.cc", *flags, "-o", tmp_path / "compare")
    check_comparison(tmp_path / "compare", tmp_path, LD_LIBRARY_PATH=str(folder.parent))


def test_only_the_public_api_is_exported(prefix):
    engine, tools = (exported_by(*prefix.glob(f"lib*/**/{name}.so")) for name in ("libtercel", "libtercel_tools"))
    assert all(symbol.endswith(" for tercel::Error") for symbol in set(engine) & set(tools))
    symbols = engine + tools
    headers = "".join(path.read_text() for path in (prefix / "include/tercel").iterdir())
    classes = {"Error", "Model", "Session", "Tensor"}
    for symbol in symbols:
        *scopes, name = symbol.split("(")[0].split("[")[0].split(" ")[-1].split("::")
        assert set(scopes) <= {"tercel", *classes} and name in headers, symbol
    declared = [line for line in headers.splitlines() if "TERCEL_API " in line and "#define" not in line]
    assert len(set(symbols)) >= len(declared)


def test_the_command_and_the_python_example(prefix, build_dir):
    assert "probabilities" in output_of(prefix / "bin/tercel", "inspect", DIGITS)
    assert output_of(sys.executable, EXAMPLES / "run.py", DIGITS, PYTHONPATH=str(build_dir / "python")) == "1\n"
