"""Small ONNX networks to train, and pictures that they can learn in a moment."""

from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from support.onnx_models import random

SIDE = 8
COLOURS = ("blue", "green", "red")

BODY = """
    first = Conv<pads=[1,1,1,1]>(image, conv_w, conv_b)
    active = Relu(first)
    pooled = MaxPool<kernel_shape=[2,2], strides=[2,2]>(active)
    row = Reshape(pooled, shape)
    hidden = Gemm<transB=1>(row, hidden_w, hidden_b)
    features = Relu(hidden)
    logits = Gemm<transB=1>(features, last_w, last_b)
"""


def network(signature, body, **weights):
    """An array is stored as it is, and a shape is filled with seeded numbers."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> net {signature} {{ {body} }}')
    for seed, (name, given) in enumerate(weights.items()):
        array = given if isinstance(given, np.ndarray) else random(*given, seed=seed) / np.sqrt(np.prod(given[1:]) + 9)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model.SerializeToString()


def classifier(classes=3, batch=1, last="scores = Softmax(logits)", body=BODY):
    """Its reshape bakes the batch in."""
    return network(
        f"(float[{batch},3,{SIDE},{SIDE}] image) => (float[{batch},{classes}] scores)",
        body + last,
        shape=np.array([batch, -1]),
        conv_w=(8, 3, 3, 3),
        conv_b=(8,),
        hidden_w=(16, 128),
        hidden_b=(16,),
        last_w=(classes, 16),
        last_b=(classes,),
    )


def pictures(count, classes=3, seed=0):
    """uint8 [count, SIDE, SIDE, 3] and their labels: noise, with more of the colour of `COLOURS[label]`."""
    labels = np.arange(count) % classes
    pixels = np.random.default_rng(seed).integers(0, 160, (count, SIDE, SIDE, 3))
    pixels[np.arange(count), :, :, 2 - labels] += 90
    return pixels.astype(np.uint8), labels


def samples(count, classes=3, seed=0):
    """The same as a network takes them."""
    pixels, labels = pictures(count, classes, seed)
    return (pixels.transpose(0, 3, 1, 2) / 64 - 2).astype(np.float32), labels


def save_pictures(folder, count, names=COLOURS, seed=0):
    """A subfolder for each class. Returns the paths."""
    paths = []
    for index, (pixels, label) in enumerate(zip(*pictures(count, len(names), seed), strict=True)):
        paths.append(Path(folder, names[label], f"{index}.png"))
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(paths[-1])
    return paths


def weights_of(path):
    """The float constants of an ONNX file, largest first."""
    arrays = [onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer]
    return sorted((array for array in arrays if array.dtype.kind == "f"), key=np.size, reverse=True)
