"""Trains digits.onnx and draws seven.npy, beside this file. Needs `pip install mlxtend onnx tensorflow-cpu`."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
from mlxtend.data import mnist_data
from numpy.typing import NDArray
from onnx import helper, numpy_helper

HERE = Path(__file__).parent
SIDE = 28
CHANNELS = (12, 24, 32)
HELD_OUT = 1000
EPOCHS = 40
BATCH = 50


def train(images: NDArray[np.float32], labels: NDArray[np.int64]) -> Any:
    layers = keras.layers
    model = keras.Sequential([keras.Input((SIDE, SIDE, 1))])
    for channels in CHANNELS:
        model.add(layers.Conv2D(channels, 3, padding="same", activation="relu"))
        model.add(layers.MaxPool2D())
    model.add(layers.Permute((3, 1, 2)))  # ONNX flattens channels first.
    model.add(layers.Flatten())
    model.add(layers.Dense(10, activation="softmax"))

    # Random distortions make up for the small training set.
    distortions = [layers.RandomRotation(0.04), layers.RandomZoom(0.15, 0.15), layers.RandomTranslation(0.08, 0.08)]
    trainer = keras.Sequential([*distortions, model])
    rate = keras.optimizers.schedules.CosineDecay(5e-3, EPOCHS * len(images) // BATCH)
    trainer.compile(keras.optimizers.Adam(rate), "sparse_categorical_crossentropy")
    trainer.fit(images, labels, batch_size=BATCH, epochs=EPOCHS, verbose=0)
    return model


def to_onnx(trained: list[NDArray[np.float32]]) -> onnx.ModelProto:
    weights = {"dense.weight": trained[-2], "dense.bias": trained[-1]}
    nodes, last = [], "image"
    for index in range(len(CHANNELS)):
        conv, relu, pool = (f"{kind}{index + 1}" for kind in ("conv", "relu", "pool"))
        operands = {f"{conv}.weight": trained[2 * index].transpose(3, 2, 0, 1), f"{conv}.bias": trained[2 * index + 1]}
        weights |= operands
        nodes += [
            helper.make_node("Conv", [last, *operands], [conv], kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
            helper.make_node("Relu", [conv], [relu]),
            helper.make_node("MaxPool", [relu], [pool], kernel_shape=[2, 2], strides=[2, 2]),
        ]
        last = pool
    nodes += [
        helper.make_node("Flatten", [last], ["features"]),
        helper.make_node("Gemm", ["features", "dense.weight", "dense.bias"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["probabilities"]),
    ]
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 1, SIDE, SIDE])
    probabilities = helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, [1, 10])
    initializers = [numpy_helper.from_array(values, name) for name, values in weights.items()]
    graph = helper.make_graph(nodes, "digits", [image], [probabilities], initializers)
    return helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])


def draw(corners: list[tuple[float, float]]) -> NDArray[np.float32]:
    """One soft-edged pen stroke through the (x, y) corners."""
    path = np.concatenate([np.linspace(start, end, 100) for start, end in pairwise(corners)])
    y, x = np.mgrid[:SIDE, :SIDE]
    distance = np.hypot(x[..., None] - path[:, 0], y[..., None] - path[:, 1]).min(axis=-1)
    return np.asarray((1.8 - distance).clip(0, 1), np.float32).reshape(1, 1, SIDE, SIDE)


def main() -> None:
    keras.utils.set_random_seed(7)
    tf.config.experimental.enable_op_determinism()
    pixels, labels = mnist_data()
    order = np.random.default_rng(7).permutation(len(labels))
    images, labels = (pixels[order] / 255).astype(np.float32).reshape(-1, SIDE, SIDE, 1), labels[order]

    model = train(images[HELD_OUT:], labels[HELD_OUT:])
    right = np.sum(model.predict(images[:HELD_OUT], verbose=0).argmax(axis=1) == labels[:HELD_OUT])
    print(f"{right} of {HELD_OUT} held-out digits are right")
    onnx.save(to_onnx(model.get_weights()), HERE / "digits.onnx")
    np.save(HERE / "seven.npy", draw([(7, 8), (20, 7.5), (12, 24)]))


if __name__ == "__main__":
    main()
