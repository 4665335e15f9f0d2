"""Trains digits.onnx and draws seven.npy, beside this file. Needs `pip install mlxtend`."""

from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from train_classic import HELD_OUT, load_digits

from tercel import nn

HERE = Path(__file__).parent
SIDE = 28
CHANNELS = (12, 24, 32)
EPOCHS = 60
BATCH = 50
LEARNING_RATE = 5e-3


def small_network() -> nn.Network:
    net = nn.Network(seed=7)
    x = net.input((SIDE, SIDE, 1), name="image")
    for channels in CHANNELS:
        x = net.max_pool(net.conv(x, channels, 3, activation="relu"), 2)
    logits = net.dense(net.flatten(x), 10, name="logits")
    net.output(net.activation(logits, "softmax"), name="probabilities")
    return net


def distorted(images: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """Each turned, stretched and moved a little, which makes up for the small training set."""

    def up_to(most: float) -> NDArray[np.float32]:
        return rng.uniform(-most, most, (len(images), 1, 1)).astype(np.float32)

    middle = (SIDE - 1) / 2
    y, x = np.mgrid[:SIDE, :SIDE].astype(np.float32) - middle
    angle = up_to(0.25)
    # Where each pixel is taken from, in the image with a border of paper.
    rows, columns = (
        (turned * (1 + up_to(0.15)) + up_to(2.25) + middle + 1).clip(0, SIDE + 1)
        for turned in (y * np.cos(angle) + x * np.sin(angle), x * np.cos(angle) - y * np.sin(angle))
    )
    paper = np.pad(images[..., 0], ((0, 0), (1, 2), (1, 2)))
    sample, top, left = np.arange(len(images))[:, None, None], rows.astype(int), columns.astype(int)
    down, right = rows % 1, columns % 1
    above, below = (
        (1 - right) * paper[sample, row, left] + right * paper[sample, row, left + 1] for row in (top, top + 1)
    )
    return np.asarray((1 - down) * above + down * below, np.float32)[..., None]


def draw(corners: list[tuple[float, float]]) -> NDArray[np.float32]:
    """One soft-edged pen stroke through the (x, y) corners."""
    path = np.concatenate([np.linspace(start, end, 100) for start, end in pairwise(corners)])
    y, x = np.mgrid[:SIDE, :SIDE]
    distance = np.hypot(x[..., None] - path[:, 0], y[..., None] - path[:, 1]).min(axis=-1)
    return np.asarray((1.8 - distance).clip(0, 1), np.float32).reshape(1, 1, SIDE, SIDE)


def main() -> None:
    rng = np.random.default_rng(7)
    images, labels = load_digits(rng)
    trainer = nn.Trainer(small_network())
    batches = np.reshape([rng.permutation(np.arange(HELD_OUT, len(labels))) for _ in range(EPOCHS)], (-1, BATCH))
    for step, batch in enumerate(batches):
        trainer.learning_rate = LEARNING_RATE * (1 + np.cos(np.pi * step / len(batches))) / 2
        trainer.step(distorted(images[batch], rng), labels[batch])
    print(f"{trainer.score(images[:HELD_OUT], labels[:HELD_OUT]).accuracy:.1%} of the held-out digits are right")
    trainer.save(HERE / "digits.onnx", batch=1, channels="first")
    np.save(HERE / "seven.npy", draw([(7, 8), (20, 7.5), (12, 24)]))


if __name__ == "__main__":
    main()
