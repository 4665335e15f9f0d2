"""Small float ONNX networks to quantize. Each takes one image of `SHAPE`."""

import numpy as np

from support.onnx_models import Network, random

SHAPE = (1, 3, 12, 12)
WIDTH = 16


def samples(count, seed=0):
    return np.random.default_rng(seed).uniform(0, 1, (count, *SHAPE[1:])).astype(np.float32)


def conv(net, x, inputs=WIDTH, outputs=WIDTH, side=3, group=1, gains=1.0, input_gains=1.0):
    """`gains` scale the channels of the result, and `input_gains` those of the operand."""
    seed, depth = len(net.nodes), inputs // group
    weights = random(outputs, depth, side, side, seed=seed) / np.sqrt(depth * side * side)
    weights = weights * np.reshape(gains, (-1, 1, 1, 1)) * np.reshape(input_gains, (-1, 1, 1))
    bias = 0.1 * random(outputs, seed=seed) * gains
    return net.add("Conv", x, weights.astype(np.float32), bias.astype(np.float32), pads=[side // 2] * 4, group=group)


def start():
    """A network, and its first layer."""
    net = Network()
    return net, net.add("Relu", conv(net, net.input(np.zeros(SHAPE, np.float32)), inputs=3))


def classifier():
    net, x = start()
    x = net.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    y = net.add("Clip", conv(net, x, group=WIDTH), np.float32(0), np.float32(6))
    x = net.add("Relu", net.add("Add", x, conv(net, y, side=1)))
    x = net.add("Flatten", net.add("GlobalAveragePool", x))
    x = net.add("Relu", net.add("Gemm", x, random(64, WIDTH) / 4, random(64), transB=1))
    return net.model(net.add("Softmax", net.add("MatMul", x, random(64, 10) / 16)))


def segmenter():
    net, skip = start()
    small = conv(net, net.add("AveragePool", skip, kernel_shape=[2, 2], strides=[2, 2]))
    learned = net.add("ConvTranspose", small, random(WIDTH, 8, 2, 2) / 4, strides=[2, 2])
    resized = net.add("Resize", small, None, np.array([1, 1, 2, 2], np.float32), mode="linear")
    return net.model(conv(net, net.add("Concat", skip, learned, resized, axis=1), inputs=2 * WIDTH + 8), small)


def gated():
    net, x = start()
    gate = net.add("Sigmoid", conv(net, net.add("GlobalAveragePool", x), side=1))
    x = net.add("HardSwish", conv(net, net.add("Mul", x, gate)))
    x = net.add("Sub", net.add("Tanh", conv(net, x)), random(1, WIDTH, 12, 12) / 4)
    return net.model(conv(net, x))


def fragile():
    """A chain in which one channel of one tensor dwarfs the others. Also the two layers on either side of it."""
    gains = np.array([1000] + [1] * (WIDTH - 1))
    net, x = start()
    before = net.add("Relu", conv(net, net.add("Relu", conv(net, x)), gains=gains))
    after = net.add("Relu", conv(net, before, input_gains=1 / gains))
    return net.model(conv(net, net.add("Relu", conv(net, after)))), {before, after}
