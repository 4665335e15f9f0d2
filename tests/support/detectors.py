"""TFLite's detection operator, for the tests of the reader and of `detect`."""

from flatbuffers import flexbuffers

USUAL_OPTIONS = {
    "max_detections": 10,
    "max_classes_per_detection": 1,
    "nms_score_threshold": 1e-8,
    "nms_iou_threshold": 0.6,
    "y_scale": 10.0,
    "x_scale": 10.0,
    "h_scale": 5.0,
    "w_scale": 5.0,
}


def add_detection(model, offsets, scores, anchors, packed=None, **options):
    """Returns the boxes, classes, scores and count. An option that is None is left out; `packed` replaces them all."""
    options = {name: value for name, value in (USUAL_OPTIONS | options).items() if value is not None}
    packed = flexbuffers.Dumps(options) if packed is None else packed
    return model.op(
        "TFLite_Detection_PostProcess", offsets, scores, anchors, out=["FLOAT32"] * 4, custom_options=list(packed)
    )
