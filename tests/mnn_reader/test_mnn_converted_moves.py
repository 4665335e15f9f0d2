"""What MNN's converter makes of operators that move elements. The source model's runtime is the oracle."""

import numpy as np
import pytest

from support import tflite_models as tflite
from support.compare import check_model
from support.mnn_models import convert
from support.onnx_models import Weight, floats, ints, random, run_onnxruntime, single_node

X = random(2, 8, 4, 6)
ELEMENTS = ints([[[1, 0]]], [[[3, 2]]])
BOXES = np.float32([[[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 2, 1, 3]]])


def node(op_type, *operands, **attributes):
    return pytest.param(op_type, operands, attributes, id=op_type)


def narrowed(outputs):
    return [y.astype(np.int32) if y.dtype == np.int64 else y for y in outputs]


@pytest.mark.parametrize("open_shapes", [False, True])
@pytest.mark.parametrize(
    ("op_type", "operands", "attributes"),
    [
        node("Shape", X, start=1),
        node("Reshape", X, ints(0, -1, 3)),
        node("Flatten", X, axis=2),
        node("Unsqueeze", X, ints(-1, 1)),
        node("Expand", X, ints(3, 1, 1, 1, 1)),
        node("Transpose", X, perm=[3, 0, 2, 1]),
        node("Split", X, ints(3, 5), axis=1, outputs=2),
        node("Slice", X, ints(1, -1), ints(2**62, -(2**62)), ints(1, 3), ints(2, -1)),
        node("Pad", X, ints(0, 0, 1, 2, 0, 0, 2, 1), mode="reflect"),
        node("Pad", X, ints(0, 1, 0, 2, 0, 0, 2, 1), Weight(np.float32(1.5))),
        node("Gather", X, ints(-1, 2), axis=-3),
        node("GatherND", X, ints([[3], [1]], [[0], [7]]), batch_dims=1),
        node("GatherElements", X, ELEMENTS, axis=2),
        node("ScatterND", X, ints([1, -2], [0, 3]), random(2, 4, 6)),
        node("ScatterElements", X, ELEMENTS, random(2, 1, 1, 2), axis=1),
        node("OneHot", ints(2, 0), ints(3), floats(-1, 2), axis=0),
        node("NonZero", np.maximum(X, 0)),
        node("NonMaxSuppression", BOXES, np.float32([[[0.5, 0.9, 0.3], [0.8, 0.1, 0.6]]]), ints(5), floats(0.5)),
        node("DepthToSpace", X, blocksize=2, mode="CRD"),
    ],
)
def test_from_onnx(op_type, operands, attributes, open_shapes):
    model, feeds = single_node(op_type, *operands, open_shapes=open_shapes, **attributes)
    if "x0" in feeds:  # The converter would write 1 for an open batch.
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = len(feeds["x0"])
    check_model(convert(model.SerializeToString(), "ONNX"), feeds, narrowed(run_onnxruntime(model, feeds)))


def test_from_tflite_between_convolutions():
    """There, the converter keeps tensors packed, and rewrites axes, margins and shapes to suit."""
    source = tflite.Model()

    def convolve(x):
        return source.op("CONV_2D", x, tflite.weights(4, 1, 1, 4), tflite.weights(4), stride_w=1, stride_h=1)

    x = source.op("PAD", convolve(tflite.floats(1, 3, 5, 4)), [[0, 0], [1, 2], [3, 0], [0, 0]])
    x = convolve(source.op("RESHAPE", convolve(x), [1, 4, 12, 4]))
    x = source.op("CONCATENATION", x, convolve(x), axis=1)
    x = source.op("DEPTH_TO_SPACE", convolve(x), block_size=2)
    source.outputs = [source.op("STRIDED_SLICE", x, [0, 1, 2], [1, -1, 9], [1, 2, 3], shrink_axis_mask=1)]
    check_model(convert(bytes(source), "TFLITE"), source.samples, tflite.Oracle(bytes(source)).run(source.samples))


@pytest.mark.parametrize("shape", [(2, 5, 3), (2, 5, 4, 2, 3)])
def test_layout_changes_of_other_ranks_than_4_move_the_channels(shape):
    x, slopes = tflite.floats(*shape), tflite.floats(3)
    model = convert(bytes(tflite.single("PRELU", x, tflite.const(slopes))), "TFLITE")
    # MNN gets both wrong, and TFLite's kernel stops at 4 axes.
    check_model(model, [x], [np.where(x < 0, x * slopes, x)])
