"""What a model is given for an image, held against Pillow. The model hands its input back."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from support import tiny_models
from support.tflite_models import fed, single

PIXELS = np.random.default_rng(0).integers(0, 256, (37, 53, 3), np.uint8)
PICTURE = Image.fromarray(PIXELS)
AS_IT_IS = tiny_models.identity("uint8", [1, "height", "width", 3])


@pytest.fixture
def prepared(cli, save_model):
    def run(image, model=AS_IT_IS, *options):
        done = cli.call("run", save_model(model), image, *options, "--output", "out.npz")
        assert done.returncode == 0, done.stderr
        assert done.stderr.startswith("tercel: image: ")
        with np.load("out.npz") as archive:
            return archive[archive.files[0]]

    return run


@pytest.fixture
def picture():
    PICTURE.save("in.png")
    return "in.png"


def assert_near(actual, expected, levels):
    np.testing.assert_allclose(actual.astype(int), np.asarray(expected).astype(int), rtol=0, atol=levels, strict=True)


@pytest.mark.parametrize("mode", ["RGB", "L", "1", "P"])
def test_png(prepared, mode):
    PICTURE.convert(mode).save("é 1.png")
    assert_near(prepared("é 1.png")[0], Image.open("é 1.png").convert("RGB"), 0)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_shows_white(prepared, mode):
    Image.fromarray(np.dstack([PIXELS, PIXELS[::-1, :, 0]])).convert(mode).save("in.png")
    stored = Image.open("in.png").convert("RGBA")
    expected = Image.alpha_composite(Image.new("RGBA", stored.size, "white"), stored).convert("RGB")
    assert_near(prepared("in.png")[0], expected, 1)


def test_16_bits_are_only_scaled(prepared):
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save("in.png")
    assert_near(prepared("in.png")[0], PIXELS[..., [0, 0, 0]], 0)


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg(prepared, mode, progressive):
    inks = Image.frombytes("CMYK", PICTURE.size, np.dstack([PIXELS, PIXELS[::-1, :, 0] // 2]).tobytes())
    (inks if mode == "CMYK" else PICTURE.convert(mode)).save("in.jpg", progressive=progressive)
    assert_near(prepared("in.jpg")[0], Image.open("in.jpg").convert("RGB"), 1)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("name", "byte_order"), [("in.jpg", "<"), ("in.png", ">")])
def test_exif_orientation(prepared, orientation, name, byte_order):
    exif = Image.Exif()
    exif.endian = byte_order
    exif.update({0x10F: "A maker", 0x112: orientation})
    PICTURE.save(name, exif=exif)
    assert_near(prepared(name)[0], ImageOps.exif_transpose(Image.open(name)), 1)


@pytest.mark.parametrize("size", [(53, 37), (10, 9), (1, 1), (52, 80), (200, 3)])
def test_resizing_is_antialiased(prepared, picture, size):
    model = tiny_models.identity("uint8", [1, size[1], size[0], 3])
    assert_near(prepared(picture, model)[0], PICTURE.resize(size, Image.Resampling.BILINEAR), 1)


def test_open_sizes(prepared, picture):
    assert prepared(picture, AS_IT_IS, "--size", "20x10").shape == (1, 10, 20, 3)
    assert prepared(picture, tiny_models.identity("float32", ["n", 3, 74, "width"])).shape == (1, 3, 74, 106)


GREY = np.asarray(PICTURE.convert("L"))
IMAGENET = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


@pytest.mark.parametrize(
    ("dtype", "expected", "options"),
    [
        ("float32", PIXELS[None] / 127.5 - 1, ""),
        ("float32", IMAGENET.transpose(2, 0, 1)[None], ""),
        ("float32", IMAGENET.transpose(2, 0, 1)[None, ::-1], "--bgr"),
        ("float32", GREY[None, None] / 255, ""),
        ("float16", GREY[None] / 255, ""),
        ("float32", PIXELS / 2, "--std 2"),
        ("float32", (PIXELS[None, ..., ::-1] - [-1.0, 2, 3]) / 4, "--mean -1,2,3 --std 4 --bgr"),
        ("int8", PIXELS[None] - 128.0, ""),
        ("int32", PIXELS[None], ""),
    ],
)
def test_layout_and_normalisation(prepared, picture, dtype, expected, options):
    actual = prepared(f"x={picture}", tiny_models.identity(dtype, expected.shape), *options.split())
    is_grey = expected.size == GREY.size  # Pillow's weights are rounded otherwise, which can move a level by one.
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.005 if is_grey else 1e-5)


def test_normalised_pixels_are_quantized(prepared, picture):
    image = fed(np.zeros((1, *PIXELS.shape), np.int8), scale=0.25, zero_point=-7)
    actual = prepared(picture, bytes(single("RESHAPE", image, list(PIXELS.shape))), "--mean", "100", "--std", "3")
    assert_near(actual, np.clip(np.round((PIXELS - 100.0) / 3 / 0.25) - 7, -128, 127), 0)


@pytest.mark.parametrize(
    ("name", "options"), [("in.png", {}), ("in.jpg", {}), ("in.jpg", {"progressive": True})], ids=str
)
@pytest.mark.parametrize("share", [0.005, 0.5, 0.99])
def test_a_file_that_is_cut_short(cli, save_model, name, options, share):
    PICTURE.save(name, **options)
    whole = Path(name).read_bytes()
    Path(name).write_bytes(whole[: int(len(whole) * share)])
    assert cli.refusal("run", save_model(AS_IT_IS), name).startswith(f"{name}: the ")


def test_a_corrupt_png(cli, save_model, picture):
    damaged = bytearray(Path(picture).read_bytes())
    damaged[500] ^= 1
    Path(picture).write_bytes(damaged)
    assert cli.refusal("run", save_model(AS_IT_IS), picture).startswith("in.png: the PNG image can't be read")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--max-pixels 1960", "53x37 is over the pixel limit of 1960"),
        ("--std 0", "must be finite and not zero"),
        ("--mean 1,2", "needs one number, or one for each of 3 channels"),
        ("--size 0x4", "an image can't have 0x4 pixels"),
    ],
)
def test_bad_options(cli, save_model, picture, options, message):
    assert cli.refusal("run", save_model(AS_IT_IS), picture, *options.split()).endswith(message)


def test_an_input_that_is_no_image(cli, picture):
    assert cli.refusal("run", "sub.onnx", "a.npy", picture).startswith("in.png: the input 'b' is float32[2,3], which")


def test_bench_takes_an_image(cli, save_model, picture):
    done = cli.call("bench", save_model(AS_IT_IS), picture, "--seconds", "0.01", "--json")
    assert done.returncode == 0
    assert "median_ms" in done.stdout
