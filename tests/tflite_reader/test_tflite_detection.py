import numpy as np
import pytest
from flatbuffers import flexbuffers

import tercel
from support.compare import check_model
from support.detectors import USUAL_OPTIONS, add_detection
from support.tflite_models import Model, Oracle, const, fed, floats, integers


def detector(offsets, scores, anchors, **options):
    model = Model()
    add_detection(model, offsets, scores, anchors, **options)
    return model


def float_operands(boxes, scores, coordinates=4):
    anchors = np.hstack([floats(boxes, 2, low=0, high=1), floats(boxes, 2, low=0.2, high=0.6)])
    return floats(1, boxes, coordinates), floats(1, boxes, scores, low=0, high=1), const(anchors)


def byte_operands(boxes, scores, top=255, dtype=np.uint8):
    shift = np.iinfo(dtype).min

    def stored(*shape, low=0, high=255):
        return (integers(*shape, low=low, high=high) + shift).astype(dtype)

    return (
        fed(stored(1, boxes, 4), scale=0.02, zero_point=140 + shift),
        # With a zero point and another scale, TFLite rounds a score differently in its vector loop and in its tail.
        fed(stored(1, boxes, scores, high=top), scale=1 / 256, zero_point=2 + shift),
        const(stored(boxes, 4, low=40), scale=0.004, zero_point=5 + shift),
    )


def check_exactly(model, like=None, filled=None):
    """TFLite leaves unused slots unwritten. `filled` gives the used ones for a count of detections."""
    like = like or model
    *lists, count = Oracle(bytes(like)).run(like.samples)
    used = np.zeros(lists[1].shape[1], bool)
    used[filled(int(count[0])) if filled else slice(int(count[0]))] = True
    for values in lists:
        values[0, ~used] = 0
    check_model(bytes(model), model.samples, [*lists, count], tolerance=0)
    return count[0]


@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize("operands", [float_operands, byte_operands])
@pytest.mark.parametrize("seed", range(12))
def test_random_options(seed, operands, regular):
    random = np.random.default_rng(seed)
    classes = [1, 2, 3, 4, 5, 15, 16, 17, 31, 33, 64, 90][seed]
    model = detector(
        *operands(int(random.integers(30, 200)), classes + int(random.integers(2))),
        num_classes=classes,
        use_regular_nms=regular,
        max_detections=int(random.integers(1, 60)),
        detections_per_class=int(random.integers(1, 6)),
        nms_score_threshold=float(random.choice([0, 0.3, 0.8])),
        nms_iou_threshold=float(random.choice([0.1, 0.5, 1])),
        x_scale=7.0,
        w_scale=3.0,
    )
    assert check_exactly(model) > 0


@pytest.mark.parametrize("regular", [False, True])
def test_equal_scores(regular):
    model = detector(*byte_operands(150, 21, top=5), num_classes=20, max_detections=40, use_regular_nms=regular)
    assert check_exactly(model) > 10


def test_int8_means_the_same_as_uint8():
    check_exactly(
        detector(*byte_operands(99, 41, dtype=np.int8), num_classes=40),
        like=detector(*byte_operands(99, 41), num_classes=40),
    )


@pytest.mark.parametrize(("per_box", "classes"), [(2, 7), (3, 3), (4, 2)])
def test_several_classes_per_box(per_box, classes):
    model = detector(*float_operands(6, classes + 1), num_classes=classes, max_classes_per_detection=per_box)
    check_exactly(model, filled=lambda n: [i * per_box + j for i in range(n) for j in range(min(per_box, classes))])


def test_regular_suppression_fills_one_slot_a_box():
    check_exactly(detector(*float_operands(50, 4), num_classes=3, max_classes_per_detection=2, use_regular_nms=True))


def test_key_points_after_the_offsets_are_ignored():
    check_exactly(detector(*float_operands(40, 3, coordinates=10), num_classes=2))


def test_nothing_passes_the_threshold():
    assert check_exactly(detector(*float_operands(40, 3), num_classes=2, nms_score_threshold=1.5)) == 0


@pytest.mark.parametrize("classes", [3, 9])
def test_a_nan_is_no_score(classes):
    offsets, scores, anchors = float_operands(40, classes)
    model = detector(offsets, np.where(scores > 0.7, np.float32("nan"), scores), anchors, num_classes=classes)
    twin = detector(offsets, np.where(scores > 0.7, np.float32(-1), scores), anchors, num_classes=classes)
    check_exactly(model, like=twin)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_classes": None}, "the option num_classes is missing"),
        ({"num_classes": "two"}, "the option num_classes is not a number"),
        ({"num_classes": 7}, "expected scores for 7 classes"),
        ({"max_detections": -1}, "positive number of detections, got -1"),
        ({"max_detections": 10**8}, "100000000 detections are over the limit"),
        ({"max_classes_per_detection": 0}, "classes per detection, got 0"),
        ({"use_regular_nms": True, "detections_per_class": 0}, "detections per class, got 0"),
        ({"nms_iou_threshold": 0.0}, "overlap threshold"),
        ({"h_scale": 0.0}, "can't be divided by 0"),
        ({"packed": b""}, "it has no options"),
        ({"packed": flexbuffers.Dumps([1, 2])}, "its options are corrupt"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tercel.Error, match=f"TFLite_Detection_PostProcess #0.*{message}"):
        tercel.load(bytes(detector(*float_operands(5, 3), **{"num_classes": 2} | options)))


def test_operands_must_agree():
    offsets, scores, _ = float_operands(5, 3)
    with pytest.raises(tercel.Error, match="differ in their number of boxes"):
        tercel.load(bytes(detector(offsets, scores, float_operands(4, 3)[2], num_classes=2)))


def test_damaged_options_load_or_are_refused():
    packed = flexbuffers.Dumps(USUAL_OPTIONS | {"num_classes": 2})
    refused = 0
    for position in range(len(packed) - 90, len(packed)):
        damaged = bytearray(packed)
        damaged[position] ^= 0xF3
        try:
            tercel.load(bytes(detector(*float_operands(2, 3), packed=damaged)))
        except tercel.Error:
            refused += 1
    assert refused > 20
