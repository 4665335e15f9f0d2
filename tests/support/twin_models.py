"""One residual network, written by hand in several formats and under different names, for the tests of `diff`."""

import numpy as np
from onnx import helper

from support import onnx_models, tflite_models
from support.tflite_models import const, result

DEPTH = 4
# As many channels as rows and columns, so that no shape gives away the order of the axes inside.
SIDE = 6
IMAGE = tflite_models.floats(1, 3, SIDE, SIDE)


def filters(disturbed=None, how=lambda w: w * 1.5):
    """Each convolution's, as [out, in, height, width]."""
    made = [tflite_models.floats(SIDE, SIDE if i else 3, 3, 3, low=-0.3, high=0.3, seed=i) for i in range(DEPTH)]
    return [np.float32(how(w)) if i == disturbed else w for i, w in enumerate(made)]


def bias(index):
    return tflite_models.floats(SIDE, low=-0.5, high=0.5, seed=index)


def as_onnx(weights, prefix="", shape=IMAGE.shape):
    """Convolution i gives `conv{i}`, and its activation `relu{i}`. The third is added to the first."""
    nodes, constants, x = [], {}, "image"
    for i, w in enumerate(weights):
        constants |= {f"w{i}": w, f"b{i}": bias(i)}
        nodes.append(helper.make_node("Conv", [x, f"w{i}", f"b{i}"], [f"{prefix}conv{i}"], pads=[1] * 4))
        nodes.append(helper.make_node("Relu", [f"{prefix}conv{i}"], [x := f"{prefix}relu{i}"]))
        if i == 2:
            nodes.append(helper.make_node("Add", [x, f"{prefix}relu0"], [x := f"{prefix}sum"]))
    nodes.append(helper.make_node("MaxPool", [x], ["y"], kernel_shape=[2, 2], strides=[2, 2]))
    return onnx_models.make_model(
        nodes, [onnx_models.tensor_info("image", shape)], ["y"], constants
    ).SerializeToString()


def as_tflite(weights, name="layer{}", quantized=False):
    """Channels are last, and activations are fused. A quantized one is int8 from its input to its output."""

    def tensor(label, scale):
        fields = {"scale": scale, "zero_point": -128} if quantized else {}
        return result(np.int8 if quantized else np.float32, name=name and name.format(label), **fields)

    model = tflite_models.Model()
    pixels = IMAGE.transpose(0, 2, 3, 1)
    x = model.input(np.int8(np.round(pixels * 60)), scale=1 / 60) if quantized else model.input(pixels)
    for i, w in enumerate(weights):
        operands = const(w.transpose(0, 2, 3, 1)), const(bias(i))
        if quantized:
            step = np.abs(w).max() / 127
            operands = (
                const(np.int8(np.round(operands[0].data / step)), scale=step),
                const(np.int32(np.round(bias(i) / step / x.scale)), scale=step * x.scale),
            )
        x = model.op("CONV_2D", x, *operands, padding="SAME", activation="RELU", out=tensor(i, 0.02 + 0.005 * i))
        if i == 0:
            first = x
        if i == 2:
            x = model.op("ADD", x, first, out=tensor("_sum", 0.04))
    model.op("MAX_POOL_2D", x, filter=(2, 2), strides=(2, 2), padding="VALID", out=tensor("_pool", x.scale))
    return bytes(model)
