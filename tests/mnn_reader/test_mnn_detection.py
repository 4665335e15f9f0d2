import numpy as np
import pytest

import tercel
from support import tflite_models
from support.compare import check_model
from support.detectors import add_detection
from support.mnn_cases import Case, ramp
from support.mnn_models import convert

COUNT = 24


def uniform(*shape, low=0.0, high=1.0, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype(np.float32)


CORNERS = uniform(COUNT, 2, high=0.5)
BOXES = np.hstack([CORNERS, CORNERS + uniform(COUNT, 2, low=0.3, high=0.5, seed=1)])
SCORES = uniform(COUNT)
FEATURES, IMAGE = ramp(1, 2, 3, 4), ramp(1, 3, 30, 44)
VARIANCES = [0.1, 0.15, 0.2, 0.25]
POST_PROCESS = {"maxDetections": 5, "maxClassesPerDetection": 1, "numClasses": 3, "nmsScoreThreshold": 0.2}
POST_PROCESS |= {"iouThreshold": 0.5, "centerSizeEncoding": [10, 8, 5, 4]}
PREDICTIONS = uniform(1, COUNT, 4, low=-1), uniform(1, COUNT, 4, seed=2), BOXES


def priors(**fields):
    return Case("PriorBox", FEATURES, IMAGE, table="PriorBox", layout="NC4HW4", **{"variances": VARIANCES} | fields)


def post_process(**fields):
    return Case(
        "DetectionPostProcess", *PREDICTIONS, table="DetectionPostProcessParam", outputs=4, **POST_PROCESS | fields
    )


def detection_output(refined=False, **fields):
    def column(per_box, **options):
        return uniform(1, COUNT * per_box, 1, 1, **options)

    boxes = np.stack([BOXES, np.broadcast_to(np.float32(VARIANCES), BOXES.shape)]).reshape(1, 2, -1, 1)
    operands = [column(4, low=-1), column(3), boxes, *([column(2), column(4, low=-1, seed=1)] if refined else [])]
    fields = {"classCount": 3, "nmsThresholdold": 0.45, "keepTopK": 6, "confidenceThreshold": 0.3} | fields
    return Case("DetectionOutput", *operands, table="DetectionOutput", layout="NC4HW4", **fields)


CASES = [
    Case("NonMaxSuppressionV2", BOXES, SCORES, 3, 0.5),
    Case("NonMaxSuppressionV2", BOXES, SCORES, 100, 0.3, 0.4),
    Case("NonMaxSuppressionV2", BOXES, SCORES, np.int32([5])),
    Case("NonMaxSuppressionV2", np.stack([BOXES, BOXES[::-1]]), uniform(2, 3, COUNT), 2, 0.5),
    priors(minSizes=[8], offset=0.5),
    priors(minSizes=[8, 12], maxSizes=[16, 30], aspectRatios=[1, 2, 0.5, 3], flip=True, clip=True, offset=0.5),
    priors(minSizes=[8], aspectRatios=[2], imageWidth=50, imageHeight=40, stepWidth=9, stepHeight=7, offset=0.25),
    post_process(),
    detection_output(),
    detection_output(refined=True, objectnessScore=0.4),
    detection_output(nmsTopK=2, shareLocation=1, backgroundLable=1, varianceEncodedTarget=1, codeType=2),
]


@pytest.mark.parametrize("open_dims", [False, True])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mnn(case, open_dims):
    case.check(open_dims)


@pytest.mark.parametrize(
    "options", [{"use_regular_nms": True, "detections_per_class": 2}, {"max_classes_per_detection": 2}], ids=str
)
def test_post_processes_as_tflite_does(options):
    # MNN lacks regular suppression, and writes several classes of one box past their slots.
    source = tflite_models.Model()
    offsets, scores, anchors = PREDICTIONS
    source.outputs = add_detection(
        source, offsets, scores, tflite_models.const(anchors), num_classes=3, max_detections=4, **options
    )
    expected = tercel.Session(tercel.load(bytes(source))).run(source.samples)
    check_model(convert(bytes(source), "TFLITE"), source.samples, list(expected.values()))


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        (Case("NonMaxSuppressionV2", BOXES, SCORES, -1), "negative"),
        (Case("NonMaxSuppression", BOXES, SCORES[:5], 1), "expected boxes"),
        (priors(), "0 least"),
        (priors(minSizes=[1, 2], maxSizes=[3]), "1 greatest"),
        (priors(minSizes=[1], aspectRatios=[0]), "aspect ratio is 0"),
        (priors(minSizes=[1], variances=[1, 2]), "1 or 4 variances"),
        (post_process(centerSizeEncoding=[1]), "4 scales"),
        (detection_output(classCount=4), "can't reshape"),
        (detection_output(keepTopK=-1), "keeps -1"),
    ],
    ids=str,
)
def test_refuses(case, complaint):
    case.check_refusal(complaint)
