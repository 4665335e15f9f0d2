"""A float and an int8 model on the targets other than the host's CPU. `make test` installs what these need."""

import ctypes
import platform
import subprocess

import numpy as np
import pytest

import tercel
from support import tflite_models
from support.compare import assert_close
from support.compiled import check_compiled, command, succeeds
from support.onnx_models import Network, random
from support.tflite_models import const, fed, integers, result


def float_model():
    """Plain C++ lies between its pipelines, and some read parts of what others wrote."""
    net = Network()
    x = net.input(random(1, 3, 9, 11))
    x = net.add("Relu", net.add("Conv", x, random(10, 3, 3, 3), random(10), pads=[1, 1, 1, 1]))
    x = net.add("Add", x, net.add("Conv", x, random(10, 1, 3, 3), group=10, pads=[1, 1, 1, 1]))
    x = net.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2])
    rows = net.add("MatMul", net.add("Reshape", x, np.int64([5, 40])), random(40, 9) / 40)
    part = net.add(
        "Mul",
        net.add("Slice", rows, np.int64([1]), np.int64([3])),
        net.add("Slice", rows, np.int64([2]), np.int64([4])),
    )
    determinants = net.add("Det", net.add("Reshape", part, np.int64([2, 3, 3])))
    outputs = [net.add("Softmax", rows), net.add("Add", determinants, determinants), part]
    return net.model(*outputs).SerializeToString(), list(net.feeds.values())


def int8_model():
    def layer(operator, x, shape, channels, scale, **options):
        weights = const(integers(*shape, low=-127, high=127, dtype=np.int8), scale=0.01)
        bias = const(integers(channels, low=-900, high=900), scale=x.scale * 0.01)
        return model.op(operator, x, weights, bias, out=result(np.int8, scale=scale, zero_point=-3), **options)

    model = tflite_models.Model()
    window = {"strides": (1, 1), "padding": "SAME"}
    x = fed(integers(1, 9, 10, 3, low=-128, high=127, dtype=np.int8), scale=0.02, zero_point=5)
    x = layer("CONV_2D", x, (12, 3, 3, 3), 12, 0.13, **window)
    y = layer("DEPTHWISE_CONV_2D", x, (1, 3, 3, 12), 12, 0.3, **window)
    x = model.op("ADD", x, y, out=result(np.int8, scale=0.35, zero_point=7))
    x = model.op("AVERAGE_POOL_2D", x, filter=(3, 3), strides=(3, 3), padding="VALID")
    logits = layer("FULLY_CONNECTED", x, (10, 108), 10, 1.1)
    scores = model.op("SOFTMAX", logits, beta=0.05, out=result(np.int8, scale=1 / 256, zero_point=-128))
    model.outputs = [y, logits, scores]
    return bytes(model), model.samples


def compile_for(build_dir, folder, model, target):
    (folder / "model").write_bytes(model)
    done = succeeds(build_dir, "compile", folder / "model", "--output", folder / "compiled", "--target", target)
    assert "runs on the CPU" not in done.stderr
    return folder / "compiled"


@pytest.mark.parametrize("make_model", [float_model, int8_model])
def test_opencl(build_dir, tmp_path, make_model):
    compiled = check_compiled(build_dir, tmp_path, *make_model(), "--target", "host-opencl")
    for pipeline in compiled.glob("build/pipelines/*_*.o"):
        assert b"__kernel" in pipeline.read_bytes(), pipeline.name
    succeeds(build_dir, "bench", compiled, "--seconds", 0)


@pytest.mark.parametrize(
    ("make_model", "target"),
    [(float_model, "arm-64-linux"), (int8_model, "arm-64-linux"), (int8_model, "arm-64-linux-arm_dot_prod")],
)
def test_arm(build_dir, tmp_path, make_model, target):
    model, inputs = make_model()
    compiled = compile_for(build_dir, tmp_path, model, target)
    expected = tercel.Session(tercel.load(model), reference=True).run(inputs)
    inputs[0].tofile(tmp_path / "input")
    files = [tmp_path / f"output{index}" for index in range(len(expected))]
    emulator = [] if platform.machine() == "aarch64" else ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    subprocess.run([*emulator, compiled / "build/example", tmp_path / "input", *files], check=True)
    for file, (name, values) in zip(files, expected.items(), strict=True):
        assert_close(np.fromfile(file, values.dtype).reshape(values.shape), values, 1e-5, name)


def has_nvidia_driver():
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


@pytest.mark.parametrize("make_model", [float_model, int8_model])
def test_cuda(build_dir, tmp_path, make_model):
    if has_nvidia_driver():
        check_compiled(build_dir, tmp_path, *make_model(), "--target", "host-cuda")
        return
    compiled = compile_for(build_dir, tmp_path, make_model()[0], "host-cuda")
    assert b".entry" in (compiled / "build/libmodel.a").read_bytes()
    done = command(build_dir, "bench", compiled)
    assert done.returncode == 1
    assert "compiled for CUDA, but this machine has no NVIDIA driver" in done.stderr


def test_what_a_device_lacks_runs_on_the_cpu(build_dir, tmp_path, monkeypatch):
    net = Network()
    x = net.add("Relu", net.input(random(300)))
    wide = net.add("Transpose", net.add("Reshape", net.add("Cast", x, to=11), np.int64([20, 15])))
    y = net.add("Add", net.add("Reshape", net.add("Cast", wide, to=1), np.int64([300])), x)
    model, inputs = net.model(y, wide).SerializeToString(), list(net.feeds.values())
    compiled = check_compiled(build_dir, tmp_path, model, inputs, "--target", "host-opencl")
    on_device = {b"__kernel" in pipeline.read_bytes() for pipeline in compiled.glob("build/pipelines/*_*.o")}
    assert on_device == {True, False}

    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert "this machine has no OpenCL driver" in command(build_dir, "bench", compiled).stderr
