"""A classifier and a detector whose answers follow from a picture's colour, and TFLite metadata for them."""

import io
import zipfile

import flatbuffers
import numpy as np

from support.detectors import add_detection
from support.tflite_models import Model, const, fed, result

# (y, x, height, width) of the box that the detector gives for red, green and blue. The last sticks out of the picture.
ANCHORS = np.array([[0.25, 0.25, 0.3, 0.4], [0.75, 0.3, 0.2, 0.2], [0.6, 0.9, 0.4, 0.4]], np.float32)


def _mean_colour(model):
    return model.op("MEAN", fed(np.zeros((1, 8, 8, 3), np.float32)), [1, 2])


def classifier(last=None, **options):
    """Its three logits are the mean of each channel. `last` is an operator to apply to them."""
    model = Model()
    logits = _mean_colour(model)
    if last:
        model.op(last, logits, **options)
    return model


def quantized_classifier():
    """Its logits are those of one pixel, as (level - 100) / 50."""
    model = Model()
    pixel = fed(np.zeros((1, 1, 1, 3), np.uint8), scale=0.02, zero_point=100)
    model.op("RESHAPE", pixel, [1, 3], out=result("UINT8", scale=0.02, zero_point=100))
    return model


def detector(order=(0, 1, 2, 3), **options):
    """Finds class c at anchor c, and scores it by the mean of channel c."""
    model = Model()
    scores = model.op("MUL", _mean_colour(model), const(np.eye(3, dtype=np.float32)[None]))
    offsets = const(np.zeros((1, 3, 4), np.float32))
    results = add_detection(model, offsets, scores, const(ANCHORS), num_classes=3, **options)
    model.outputs = [results[i] for i in order]
    return model


def with_metadata(model, mean, std, labels, labelled=0, role=2):
    """The model's file, with metadata whose field numbers are those of the TFLite Support schema."""
    b = flatbuffers.Builder()

    def table(offsets, **byte_at):
        b.StartObject(8)
        for field, offset in offsets.items():
            b.PrependUOffsetTRelativeSlot(field, offset, 0)
        for field, byte in byte_at.values():
            b.PrependUint8Slot(field, byte, 0)
        return b.EndObject()

    def tables(*offsets):
        b.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            b.PrependUOffsetTRelative(offset)
        return b.EndVector()

    numbers = {i: b.CreateNumpyVector(np.array(values, np.float32)) for i, values in enumerate([mean, std])}
    image = table({4: tables(table({1: table(numbers)}, kind=(0, 1)))})
    files = [table({0: b.CreateString(name)}, role=(2, kind)) for name, kind in [("about.txt", 1), ("en.txt", role)]]
    outputs = [table({}) for _ in range(labelled)] + [table({6: tables(*files)})]
    b.Finish(table({3: tables(table({2: tables(image), 3: tables(*outputs)}))}), b"M001")
    model.metadata["TFLITE_METADATA"] = bytes(b.Output())

    file = io.BytesIO(bytes(model))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("about.txt", "Colours.")
        archive.writestr("en.txt", labels)
    return file.getvalue()
