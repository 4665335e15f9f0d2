import json
import os
import pty
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import float_networks, tiny_models


@pytest.fixture(autouse=True)
def files(folder):
    Path("float.onnx").write_bytes(float_networks.classifier().SerializeToString())
    np.savez("data.npz", x=float_networks.samples(5))


def quantize(cli, *arguments, model="float.onnx", out="out.tflite"):
    done = cli.call("quantize", model, out, *arguments)
    assert done.returncode == 0, done.stderr
    return done


def test_the_report_goes_to_standard_output_and_progress_to_standard_error(cli):
    done = quantize(cli, "--calibration", "data.npz")
    report = json.loads(quantize(cli, "--calibration", "data.npz", "--json").stdout)
    header, *rows, count, error = done.stdout.splitlines()
    assert header.split() == ["layer", "operation", "type", "own", "error", "accumulated"]
    assert [row.split() for row in rows] == [
        [layer["name"], layer["operation"], "int8", f"{layer['own_error']:.4f}", f"{layer['accumulated_error']:.4f}"]
        for layer in report["layers"]
    ]
    assert count == "7 of 7 layers are int8"
    assert error == f"largest output error: {report['error']:.3g} on 5 samples"
    assert done.stderr.startswith("tercel: finding ranges\ntercel: correcting biases\n")


def test_a_terminal_gets_a_bar(cli):
    screen, terminal = pty.openpty()
    assert cli.call("quantize", "float.onnx", "out.onnx", "--calibration", "data.npz", stderr=terminal).returncode == 0
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert f"finding ranges [{'=' * 6:30}] 1/5" in shown


def test_images_are_prepared_as_for_a_run(cli):
    pixels = (255 * float_networks.samples(3)).astype(np.uint8)
    Path("photos/more").mkdir(parents=True)
    Path("photos/notes.txt").write_text("three photos")
    for name, image in zip(("a", "more/b", "z"), pixels, strict=True):
        Image.fromarray(image.transpose(1, 2, 0)).save(f"photos/{name}.png")
    np.save("floats.npy", (pixels[:, ::-1] - 100.0) / 64)

    done = quantize(cli, "--calibration", "photos", "--mean", "100", "--std", "64", "--bgr", out="photos.onnx")
    assert "mean 100 and std 64" in done.stderr
    quantize(cli, "--calibration", "floats.npy", out="floats.onnx")
    assert Path("photos.onnx").read_bytes() == Path("floats.onnx").read_bytes()


def test_each_option_changes_the_file(cli):
    np.savez("tails.npz", x=np.random.default_rng(0).laplace(size=(500, 3, 12, 12)))
    contents = set()
    for options in ("", "--ranges percentile", "--ranges mse", "--no-bias-correction", "--weights-only int8"):
        quantize(cli, "--calibration", "tails.npz", *options.split())
        contents.add(Path("out.tflite").read_bytes())
    assert len(contents) == 5


def test_max_error(cli):
    model, harmful = float_networks.fragile()
    Path("fragile.onnx").write_bytes(model.SerializeToString())
    done = quantize(cli, "--calibration", "data.npz", "--max-error", "0.05", model="fragile.onnx")
    assert {line.split()[0] for line in done.stdout.splitlines() if " float " in line} == harmful


def test_weights_only_needs_no_data(cli):
    assert quantize(cli, "--weights-only", "float16").stdout.endswith(" on seeded inputs\n")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("missing", "missing: "),
        ("empty", "empty: expected JPEG or PNG images in the folder, found no files"),
        ("sub.onnx", "sub.onnx: expected a folder of images, a .npz, a .npy or IDX files"),
        ("a.npy", "a.npy: 'x': expected float32[N,3,12,12] or uint8 images for N samples of the input 'v0', got"),
        ("keys.npz", "keys.npz: expected the keys {'x'} or {'v0'}, got {'images'}"),
    ],
)
def test_bad_data_leaves_out_as_it_was(cli, data, message):
    Path("empty").mkdir()
    np.savez("keys.npz", images=float_networks.samples(1))
    Path("out.onnx").write_text("before")
    assert cli.refusal("quantize", "float.onnx", "out.onnx", "--calibration", data).startswith(message)
    assert Path("out.onnx").read_text() == "before"


def test_inputs_are_never_overwritten(cli):
    Path("link.onnx").symlink_to("float.onnx")
    Path("data.onnx").hardlink_to("data.npz")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for out in ("float.onnx", "link.onnx", "data.onnx"):
        assert "also an input" in cli.refusal("quantize", "float.onnx", out, "--calibration", "data.npz")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("out", "message"), [("out.pb", ".tflite"), ("nowhere/out.onnx", "there is no folder")])
def test_a_bad_target_is_refused_before_any_work(cli, out, message):
    assert message in cli.refusal("quantize", "float.onnx", out, "--calibration", "data.npz")


def test_a_model_without_products_is_refused(cli):
    np.savez("pairs.npz", a=tiny_models.A[None], b=tiny_models.B[None])
    assert "nothing to calibrate" in cli.refusal("quantize", "sub.onnx", "out.onnx", "--calibration", "pairs.npz")


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--weights-only int4",
        "--weights-only int8 --max-error 0.1",
        "--calibration data.npz --ranges entropy",
        "--calibration data.npz --max-error 0",
        "--calibration data.npz --max-error nan",
    ],
)
def test_wrong_usage(cli, options):
    assert "--help" in cli.refusal("quantize", "float.onnx", "out.onnx", *options.split(), status=2)
