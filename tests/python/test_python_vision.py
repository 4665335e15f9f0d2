import numpy as np
import pytest
from PIL import Image

import tercel
from support.vision_models import classifier, detector, quantized_classifier, with_metadata

COLOUR = np.array([204, 51, 153], np.uint8)
PIXELS = np.broadcast_to(COLOUR, (20, 40, 3))


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()


def in_class_order(model, **options):
    return sorted(tercel.Classifier(model, **options)(PIXELS), key=lambda found: found.class_index)


def scores(model, **options):
    return [found.score for found in in_class_order(model, **options)]


def labels(model, **options):
    return [found.label for found in in_class_order(model, **options)]


def test_every_form_of_image(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "in.png")
    classify = tercel.Classifier(tercel.load(bytes(classifier())), labels=["red", "green", "blue"], std=51)
    for image in (path, str(path), path.read_bytes(), PIXELS):
        assert classify(image, top=1) == [("red", 0, pytest.approx(softmax([4, 1, 3])[0]))]
    assert [found.label for found in classify(PIXELS, threshold=0.1)] == ["red", "blue"]
    assert "mean 0 and std 51" in repr(classify)


@pytest.mark.parametrize("image", [PIXELS / 255, PIXELS[..., 0], PIXELS[:0], b"GIF89a", "gone.png", ""])
def test_a_wrong_image(image):
    with pytest.raises(tercel.Error) as raised:
        tercel.Classifier(bytes(classifier()))(image)
    assert raised.value.kind == "invalid_input"


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (classifier(), softmax(COLOUR / 255)),
        (classifier("SOFTMAX", beta=1.0), softmax(COLOUR / 255)),
        (classifier("LOG_SOFTMAX"), softmax(COLOUR / 255)),
        (classifier("LOGISTIC"), 1 / (1 + np.exp(-(COLOUR / 255)))),
    ],
)
def test_softmax_is_applied_only_to_logits(model, expected):
    assert scores(bytes(model), std=255) == pytest.approx(expected, rel=1e-5)


def test_scores_that_add_up_are_probabilities():
    assert scores(bytes(classifier()), std=408) == pytest.approx(COLOUR / 408)


def test_quantized_scores():
    model = tercel.load(bytes(quantized_classifier()))
    assert scores(model) == pytest.approx(softmax((COLOUR - 100.0) / 50), rel=1e-5)
    quantization = model.outputs[0].quantization
    assert (quantization.scales, quantization.zero_points) == ((pytest.approx(0.02),), (100,))
    assert tercel.load(bytes(classifier())).inputs[0].quantization is None


def test_metadata_and_what_overrides_it():
    model = with_metadata(classifier(), [4, 1, 3], [100], "red\ngreen\nblue\n")
    assert scores(model) == pytest.approx(softmax([2, 0.5, 1.5]))
    assert scores(model, std=50) == pytest.approx(softmax([4, 1, 3]))
    assert labels(model) == ["red", "green", "blue"]
    assert labels(model, labels=["a", "b", "c"]) == ["a", "b", "c"]


def test_packed_labels_that_are_lost():
    model = with_metadata(classifier(), [0], [255], "red\ngreen\nblue\n")[:-30]
    assert labels(model) == ["0", "1", "2"]
    assert "'en.txt' in the model can't be used" in repr(tercel.Classifier(model))


def test_corrupt_metadata_needs_a_mean_and_std():
    model = classifier()
    model.metadata["TFLITE_METADATA"] = b"\xff\xff\0\0M001" + bytes(20)
    with pytest.raises(tercel.Error, match="metadata is corrupt, so give the mean and std"):
        tercel.Classifier(bytes(model))
    assert scores(bytes(model), mean=0, std=51) == pytest.approx(softmax([4, 1, 3]))


NAMES = ["rosé", "green, dark", "2 blues"]
LINES = "\n".join(NAMES)


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        (LINES, NAMES),
        (LINES.replace("\n", " \r\n") + "\r\n\r\n", NAMES),
        (LINES.replace("\n", "\r"), NAMES),
        (LINES.replace("\n", "\n\n"), NAMES),
        (LINES.encode("utf-8-sig"), NAMES),
        (LINES.encode("utf-16"), NAMES),
        (("\ufeff" + LINES).encode("utf-16-be"), NAMES),
        ("???\n" + LINES, NAMES),
        ("0 rosé\n1  green, dark\n2\t2 blues", NAMES),
        ('2,2 blues\n0,rosé\n1,"green, dark"', NAMES),
        ("1: rosé\n2: green, dark\n3: 2 blues", NAMES),
        ("id;name\n0.0;a;\n;\n1.0;b;\n2.0;c;", ["a", "b", "c"]),
        ("1. a\n2. b\n3. c", ["a", "b", "c"]),
        ("0 a\n2 c", ["a", "1", "c"]),
        ("a\n\nc", ["a", "1", "c"]),
        ("b\nc", ["background", "b", "c"]),
        ("1 euro\n2 euro\n5 euro", ["1 euro", "2 euro", "5 euro"]),
        ("7\n8\n9", ["7", "8", "9"]),
        ("a\x1b[2J\nb\nc", ["a\\x1b[2J", "b", "c"]),
    ],
)
def test_label_files(tmp_path, contents, expected):
    (tmp_path / "labels").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    assert labels(bytes(classifier()), labels=tmp_path / "labels") == expected


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"a\nb\nc\nd\ne", "expected labels for the model's 3 classes, got 5"),
        (b"", "expected labels for the model's 3 classes, got 0"),
        ("a\nrosé\nc".encode("latin-1"), "line 2 is not text in UTF-8 or UTF-16"),
    ],
)
def test_bad_label_files(tmp_path, contents, message):
    (tmp_path / "labels").write_bytes(contents)
    with pytest.raises(tercel.Error, match=f"labels: {message}"):
        tercel.Classifier(bytes(classifier()), labels=tmp_path / "labels")


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1), (1, 2, 0)])
def test_a_detector_with_its_outputs_in_any_order(order):
    detect = tercel.Detector(bytes(detector(order)), labels=["???", "red", "green", "blue"], std=255)
    red, blue = detect(PIXELS)
    assert red == ("red", 0, pytest.approx(0.8), pytest.approx((2, 2, 18, 8)))
    assert blue == ("blue", 2, pytest.approx(0.6), pytest.approx((28, 8, 40, 16)))
    assert [found.label for found in detect(PIXELS, threshold=0)] == ["red", "blue", "green"]


def test_several_classes_of_one_box():
    detect = tercel.Detector(bytes(detector(max_classes_per_detection=2)), std=255)
    assert [found.class_index for found in detect(PIXELS, threshold=0.1)] == [0, 2, 1]
