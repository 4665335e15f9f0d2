"""`classify` and `detect`."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import mnn_models, tiny_models, vision_models

COLOUR = (204, 51, 153)
SHARED = Path(__file__).parents[3] / "shared"


@pytest.fixture(autouse=True)
def files(folder):
    Image.new("RGB", (400, 200), COLOUR).save("in.png")
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    Path("classifier").write_bytes(bytes(vision_models.classifier()))
    Path("detector").write_bytes(vision_models.with_metadata(vision_models.detector(), [0], [255], "r\ng\nb", 1, 3))


def found(cli, command, *arguments):
    done = cli.call(command, *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)[{"classify": "classes", "detect": "detections"}[command]]


def test_classify(cli):
    done = cli.call("classify", "classifier", "in.png", "--labels", "labels.txt", "--std", "51", "--top", "2")
    assert done.stdout == "in.png\n  0.705  red\n  0.259  blue\n"
    assert done.stderr.splitlines() == [
        "tercel: image: 8x8, RGB, float32, mean 0 and std 51 (as given)",
        "tercel: labels: from labels.txt",
    ]


def test_detect(cli):
    assert found(cli, "detect", "detector", "in.png") == [
        {"label": "r", "class": 0, "score": pytest.approx(0.8), "box": [20, 20, 180, 80]},
        {"label": "b", "class": 2, "score": pytest.approx(0.6), "box": [280, 80, 400, 160]},
    ]
    done = cli.call("detect", "detector", "in.png", "--top", "1", "--threads", "2")
    assert done.stdout == "in.png\n  0.800  r  (20, 20) to (180, 80)\n"
    assert "mean 0 and std 255 (from the model's metadata)" in done.stderr
    assert "nothing scores 0.9 or more" in cli.call("detect", "detector", "in.png", "--threshold", "0.9").stdout


def test_detect_with_an_mnn_model(cli):
    Path("detector.mnn").write_bytes(mnn_models.convert(bytes(vision_models.detector()), "TFLITE"))
    arguments = "in.png", "--labels", "labels.txt", "--mean", "0", "--std", "255"
    objects = found(cli, "detect", "detector.mnn", *arguments)
    assert [x["label"] for x in objects] == ["red", "blue"]
    assert objects == found(cli, "detect", "detector", *arguments)


def test_an_unreadable_image_does_not_stop_the_others(cli):
    done = cli.call("detect", "detector", "labels.txt", "in.png", "gone.jpg", "in.png", "--json")
    assert done.returncode == 1
    assert [json.loads(line)["image"] for line in done.stdout.splitlines()] == ["in.png", "in.png"]
    for part in ("labels.txt: expected a JPEG or PNG", "gone.jpg: can't open", "[4/4] in.png", "2 of 4 images failed"):
        assert part in done.stderr


def test_draw(cli):
    found(cli, "detect", "detector", "in.png", "--draw", "out.png")
    drawn = np.asarray(Image.open("out.png"))
    changed = (drawn != COLOUR).any(axis=2)
    assert changed[80:160, [280, 399]].all()
    assert changed[[80, 159], 280:].all()
    assert not changed[90:150, 290:390].any()
    assert not changed[165:].any()
    assert (drawn[58:80, 280:].max(axis=2) < 60).sum() > 50, "the caption has no letters"


def test_draw_several(cli):
    Image.new("RGB", (3, 2), COLOUR).save("tiny.jpg")
    Path("out").mkdir()
    assert cli.call("detect", "detector", "in.png", "tiny.jpg", "--draw", "out").returncode == 0
    assert {path.name: Image.open(path).size for path in Path("out").iterdir()} == {
        "in.png": (400, 200),
        "tiny.png": (3, 2),
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.png --draw ./in.png", "would replace the image 'in.png'"),
        ("a/x.jpg b/x.jpg --draw .", "would replace the drawing of 'a/x.jpg'"),
        ("in.png in.png --draw out.png", "expected an existing folder"),
        ("in.png --draw out.jpg", "expected a .png file"),
        ("in.png --size 3", "expected WIDTHxHEIGHT"),
        ("in.png --top 0", "--top"),
    ],
)
def test_wrong_usage(cli, arguments, message):
    assert message in cli.refusal("detect", "detector", *arguments.split(), status=2)


@pytest.mark.parametrize(
    ("command", "model", "why"),
    [
        ("classify", "detector", "an image classifier: it has 4 outputs"),
        ("classify", "sub.onnx", "an image classifier: it has 2 inputs"),
        ("classify", "model.onnx", "an image classifier: its output is float32[1,224,224,3]"),
        ("detect", "classifier", "an object detector: its outputs are not"),
    ],
)
def test_a_model_of_another_kind(cli, save_model, command, model, why):
    save_model(tiny_models.identity("float32", [1, "h", "w", 3]))
    message = cli.refusal(command, model, "in.png")
    assert message.startswith(f"{model}: the model is not {why}")
    assert "`run`" in message


def test_inspect_shows_quantization(cli, save_model):
    model = save_model(bytes(vision_models.quantized_classifier()))
    assert "uint8[1,3]  scale 0.02, zero point 100" in cli.result("inspect", model)
    quantization = cli.json("inspect", model)["inputs"][0]["quantization"]
    assert quantization == {"scales": [pytest.approx(0.02)], "zero_points": [100], "axis": 0}


needs_photos = pytest.mark.skipif(not (SHARED / "photos").is_dir(), reason="needs ../shared")


@needs_photos
@pytest.mark.parametrize("photo", ["person.jpg", "cat.png", "cup.jpg"])
def test_a_published_detector(cli, photo):
    case = SHARED / "models/tflite/ssd-mobilenet-v1-coco-uint8"
    objects = found(cli, "detect", case / "model.tflite", SHARED / "photos" / photo, "--labels", case / "labels.txt")
    assert any(x["label"] == Path(photo).stem and x["score"] > 0.5 for x in objects), objects


@needs_photos
@pytest.mark.parametrize(("photo", "word"), [("cat.png", "cat"), ("cup.jpg", "espresso")])
def test_a_published_classifier(cli, photo, word):
    model = SHARED / "models/tflite/mobilenet-v2-imagenet-uint8/model.tflite"
    assert word in found(cli, "classify", model, SHARED / "photos" / photo)[0]["label"]
