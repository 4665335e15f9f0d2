"""The command and its folder. What the compiled code computes is tested in tests/halide."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from support import onnx_models, tflite_models, tiny_models
from support.compiled import succeeds
from support.tiny_models import A, B

# With a Python that has no Halide, the command stops once the project is written.
NO_HALIDE = ("--python", "/bin/false")
INPUTS = ['a"\n*/ #error ??/', "int", "x.y", "x/y", "weights", "run"]
OUTPUTS = ["%s%n\\", "ü'''", "7"]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write_project(cli, *arguments, output="out"):
    done = cli.call("compile", *arguments, "--output", output, *NO_HALIDE)
    assert (done.returncode, done.stdout) == (1, "")
    assert "the project is written" in done.stderr, done.stderr
    return json.loads(Path(output, "tercel.json").read_text())


@pytest.fixture
def sum_model(save_model):
    return save_model(tiny_models.from_text("g (float[N, 3] a, float[N, 3] b) => (float[N, 3] y) { y = Add(a, b) }"))


@pytest.fixture(scope="module")
def built(build_dir, tmp_path_factory):
    """Each output is the sum of two inputs. All names are awkward."""
    nodes = [helper.make_node("Add", INPUTS[2 * i : 2 * i + 2], [y], name=y) for i, y in enumerate(OUTPUTS)]
    inputs = [onnx_models.tensor_info(name, A.shape) for name in INPUTS]
    place = tmp_path_factory.mktemp("compiled") / "a folder, it's (odd)"
    place.mkdir()
    (place / "model.onnx").write_bytes(onnx_models.make_model(nodes, inputs, OUTPUTS).SerializeToString())
    done = succeeds(build_dir, "compile", place / "model.onnx", "--output", place / "my model", "--name", "in")
    assert done.stdout == ""
    assert "1 pipeline," in done.stderr
    assert "[2/2]" in done.stderr
    assert done.stderr.endswith("in.h declares in_run\n")
    return place / "my model"


@pytest.fixture
def copy(built):
    return Path(shutil.copytree(built, "copy"))


def test_diff_takes_a_folder(cli, built):
    model = built.with_name("model.onnx")
    for a, b in ((built, model), (model, built)):
        report = cli.json("diff", a, b)
        assert (report["same"], report["layers"], [pair["error"] for pair in report["outputs"]]) == (True, [], [0] * 3)
    Path("other.onnx").write_bytes(model.read_bytes().replace(b"Add", b"Sub"))
    assert "the outputs differ" in cli.call("diff", built, "other.onnx").stderr


def test_a_folder_runs_like_its_model(cli, built):
    arguments = ["a.npy", "b.npy", "a.npy", "a.npy", "b.npy", "b.npy"]
    outputs = cli.outputs(built, *arguments)
    assert list(outputs) == list(cli.outputs(built.with_name("model.onnx"), *arguments))
    np.testing.assert_array_equal(list(outputs.values()), [A + B, A + A, B + B])
    np.save("b.npy", B[:1])
    assert "expected float32[2,3], got float32[1,3]" in cli.refusal("run", built, *arguments)


def test_bench_says_what_it_timed(cli, built):
    assert "on 1 thread, compiled code\n" in cli.result("bench", built, "--seconds", "0")
    assert cli.json("bench", built, "--seconds", "0")["simd_target"] is None
    for option in ("--reference", "--profile"):
        assert f"{option} needs the model's file" in cli.refusal("bench", built, option)


def test_the_static_library_links_from_c(built):
    link = ["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", built / "example.c", built / "build/libin.a", "-lm"]
    subprocess.run([*link, "-o", "example"], check=True)
    A.tofile("a")
    B.tofile("b")
    subprocess.run(["./example", *"abaabb", "y0", "y1", "y2"], check=True)
    np.testing.assert_array_equal(np.fromfile("y0", np.float32), (A + B).ravel())

    done = subprocess.run(["./example", "a.npy", *"baabb", "y0", "y1", "y2"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "a.npy: expected 24 bytes\n")
    needed = subprocess.check_output(["readelf", "--dynamic", built / "build/libin.so"], text=True)
    assert not any(name in needed for name in ("stdc++", "Halide", "tercel"))


def test_two_folders_join_a_project(cli, built, sum_model):
    write_project(cli, sum_model, "--name", "sum")
    Path("CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(app C)
        add_subdirectory(out)
        add_executable(app app.c)
        target_link_libraries(app sum_static "{built}/build/libin.a")
        target_include_directories(app PRIVATE "{built}")""")
    Path("app.c").write_text("""
        #include "in.h"
        #include "sum.h"
        static _Alignas(64) char workspace[IN_WORKSPACE_BYTES + SUM_WORKSPACE_BYTES];
        int main(void) {
          float x[6] = {1}, y[3][6], z[3];
          if (in_run(x, x, x, x, x, x, y[0], y[1], y[2], workspace, 2)) return 0;
          return sum_run(x, y[2], z, workspace, 1) || !sum_run(x, x, z, workspace + 1, 1) ? 0 : (int)z[0];
        }""")
    subprocess.run(["cmake", "-B", "build", f"-DPython_EXECUTABLE={sys.executable}"], check=True)
    subprocess.run(["cmake", "--build", "build", "--target", "app"], check=True)
    assert subprocess.run(["build/app"]).returncode == 3


def test_without_halide_it_says_how_to_go_on(cli, sum_model):
    done = cli.call("compile", sum_model, "a.npy", "b.npy", "--output", "new/out/", *NO_HALIDE)
    assert done.returncode == 1
    assert "-m pip install 'halide==21.*'" in done.stderr
    assert f"cmake --build {Path.cwd()}/new/out/build" in done.stderr
    assert "it is not built" in cli.refusal("run", "new/out", "a.npy", "b.npy")


def test_a_missing_cross_compiler_is_named(cli, sum_model, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    done = cli.call("compile", sum_model, "--output", "out", "--target", "riscv-64-linux", *NO_HALIDE)
    assert "apt-get install g++-riscv64-linux-gnu" in done.stderr
    assert "compiled for riscv-64-linux, which this machine" in cli.refusal("bench", "out")


def test_compiling_again_keeps_added_files_and_no_library(cli, copy, sum_model):
    added = [copy / name for name in ("notes.txt", "generators/mine.py", "build/timings.txt", "other.h")]
    for path in added:
        path.write_text("mine")
    assert write_project(cli, sum_model, output=copy)["name"] == "model"
    assert [path.read_text() for path in added] == ["mine"] * 4
    assert not [*copy.glob("build/lib*"), *copy.glob("build/example"), *copy.glob("in.h"), *copy.glob(".*")]

    before = contents(copy)
    message = cli.refusal("compile", sum_model, "a.npy", "b.npy", "--output", copy, "--name", "other")
    assert "didn't write 'other.h'" in message
    assert contents(copy) == before


@pytest.mark.parametrize("file", ["out", "out/notes.txt", "out/CMakeLists.txt", "out/tercel.json"])
def test_a_foreign_folder_is_left_alone(cli, sum_model, file):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text("{}")
    before = contents(".")
    assert "not a folder that `tercel compile` wrote" in cli.refusal("compile", sum_model, "--output", "out")
    assert contents(".") == before


@pytest.mark.parametrize("output", ["out", "copy"])
def test_a_failed_write_changes_nothing(cli, copy, sum_model, output):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1500, 1500))

    before = sorted(Path().rglob("*")), contents(".")
    message = cli.refusal("compile", sum_model, "a.npy", "b.npy", "--output", output, preexec_fn=limit)
    assert message == f"{output}: can't write the folder: File too large"
    assert (sorted(Path().rglob("*")), contents(".")) == before


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("a.npy ints.npy", 1, "input 'b': expected float32[N,3], got int32[2,3]"),
        ("--shape a=2,4", 1, "--shape of input 'a': expected float32[N,3], got [2,4]"),
        ("--target x86-64-toaster", 2, "Halide has no target 'x86-64-toaster'"),
        ("--target a;b", 2, "expected a Halide target"),
        ("--name 2fast", 2, "expected a name"),
        ("--python /nowhere", 2, "there is no program '/nowhere'"),
    ],
)
def test_bad_arguments_write_nothing(cli, sum_model, arguments, status, cause):
    np.save("ints.npy", A.astype(np.int32))
    assert cause in cli.refusal("compile", sum_model, *arguments.split(), "--output", "out", status=status)
    assert not Path("out").exists()


def test_what_cannot_be_compiled_is_listed(cli, save_model):
    model = tiny_models.from_text("""
        g (float[4] x) => (int64[1, N] y, float[M] z) { [where] y = NonZero(x)  [distinct] z = Unique(x) }""")
    done = cli.call("compile", save_model(model), "--output", "out")
    assert done.returncode == 1
    assert all(words in done.stderr for words in ("NonZero", "Unique", "depends on data"))
    assert not Path("out").exists()


def test_shapes_come_from_arguments_or_inputs(cli, sum_model):
    assert write_project(cli, sum_model, "--shape", "a=7,3")["outputs"][0]["shape"] == [7, 3]
    assert write_project(cli, sum_model, "a.npy", "b.npy")["outputs"] == [
        {"name": "y", "dtype": "float32", "shape": [2, 3]}
    ]


def test_a_tflite_model_takes_another_batch(cli, save_model):
    model = tflite_models.Model()
    model.op("RELU", model.op("RESHAPE", model.input(A[:1]), tflite_models.const(np.int32([1, 3, 1]))))
    path = save_model(bytes(model))
    manifest = write_project(cli, path, "a.npy")
    assert manifest["outputs"][0]["shape"] == [2, 3, 1]
    shape = f"{manifest['inputs'][0]['name']}=5,3"
    assert write_project(cli, path, "--shape", shape)["outputs"][0]["shape"] == [5, 3, 1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "expected version 1, got 2"),
        ({"inputs": 3}, "the file is damaged"),
        ({"files": ["../a.npy"]}, "it lists a file outside its folder"),
        ({"workspace_bytes": 0}, "build/libin.so doesn't match tercel.json"),
        ({"outputs": []}, "build/libin.so doesn't match tercel.json"),
    ],
)
def test_a_changed_manifest(cli, copy, change, cause):
    manifest = copy / "tercel.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    assert cause in cli.refusal("bench", copy)


def test_a_damaged_folder(cli, copy):
    os.truncate(copy / "build/libin.so", 10)
    assert cli.refusal("bench", copy).startswith("copy: can't load its library")
    os.truncate(copy / "tercel.json", 10)
    assert cli.refusal("bench", copy).startswith("copy/tercel.json: the file is damaged")
    (copy / "tercel.json").unlink()
    assert cli.refusal("bench", copy) == "copy/tercel.json: can't open the file: No such file or directory"
    assert cli.refusal("bench", copy / "build") == cli.refusal("inspect", copy / "build")
