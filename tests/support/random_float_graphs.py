"""Seeded random ONNX graphs of floats, rich in what the passes rewrite and the planner fuses."""

import numpy as np

from support.onnx_models import Network, Weight, run_onnxruntime, single_node, tensor_info

MOST_ELEMENTS = 60_000


class UnsuitableError(Exception):
    """Another operator is drawn."""


def need(condition):
    if not condition:
        raise UnsuitableError


class FloatGraph:
    """ONNX Runtime computes each node as it is added, so a node can be turned down for its result."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.net = Network()
        self.values = {}
        side = self.pick(6, 14, 40)
        shape = (self.pick(1, 1, 2), self.pick(1, 3, 8, 19), self.between(2, side), self.between(2, side))
        results = [self.input(shape)]
        for _ in range(self.between(4, 20)):
            x = results[-1] if self.between(0, 3) else self.pick(*results)
            try:
                results.append(self.pick(*self.layers())(x))
            except UnsuitableError:
                continue
        outputs = dict.fromkeys([self.node("Neg", results[-1]), *(y for y in results[1:] if self.between(0, 6) == 0)])
        self.model = self.net.model(*outputs)
        self.inputs = list(self.net.feeds.values())
        if seed % 3 == 0:  # Then the passes meet sizes that they don't know.
            self.model.graph.input[0].CopyFrom(tensor_info(results[0], [None, shape[1], None, None]))

    def layers(self):
        common = [self.convolution, self.convolution, self.depthwise, self.activation, self.binary, self.transpose]
        rare = [self.transposed_convolution, self.pool, self.normalize, self.dense, self.attention, self.regroup]
        return 2 * common + rare + [self.concat, self.slice, self.pad, self.resize, self.reduce, self.gather]

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high, endpoint=True))

    def normal(self, *shape, terms=1):
        return np.asarray(self.random.standard_normal(shape) / np.sqrt(terms), np.float32)

    def input(self, shape):
        name = self.net.input(self.normal(*shape))
        self.values[name] = self.net.feeds[name]
        return name

    def shape(self, x):
        return self.values[x].shape

    def axis(self, x):
        return self.between(0, len(self.shape(x)) - 1)

    def image(self, x):
        need(len(self.shape(x)) == 4)
        return self.shape(x)

    def node(self, op_type, *operands, **attributes):
        operands = [np.array(x, np.int64) if isinstance(x, list) else x for x in operands]
        known = [self.values[x] if isinstance(x, str) else None if x is None else Weight(x) for x in operands]
        (y,) = run_onnxruntime(*single_node(op_type, *known, **attributes))
        # A result that has nearly vanished would be mostly rounding.
        need(y.ndim > 0 and 0 < y.size <= MOST_ELEMENTS and 0.1 < np.abs(y).max() < 30)
        name = self.net.add(op_type, *operands, **attributes)
        self.values[name] = y
        return name

    def window(self, x, taps):
        pads = [self.pick(0, size // 2, size // 2, size - 1) for size in taps * 2]
        need(all(size + pads[i] + pads[i + 2] >= taps[i] for i, size in enumerate(self.image(x)[2:])))
        return {"kernel_shape": taps, "pads": pads, "strides": self.pick([1, 1], [1, 1], [1, 1], [2, 2], [2, 1])}

    def convolution(self, x, groups=None, filters=None):
        channels = self.image(x)[1]
        groups = groups or self.pick(1, 1, 1, 2 - channels % 2)
        filters = groups * (filters or self.pick(1, 4, 8, 16, 23, 32))
        taps = self.pick([1, 1], [1, 1], [3, 3], [3, 3], [5, 5], [1, 4])
        weights = self.normal(filters, channels // groups, *taps, terms=channels // groups * taps[0] * taps[1])
        y = self.node("Conv", x, weights, self.pick(None, self.normal(filters)), group=groups, **self.window(x, taps))
        if self.between(0, 3) == 0:
            y = self.node("BatchNormalization", y, *self.normal(3, filters), 1 + np.abs(self.normal(filters)))
        return self.activation(y) if self.between(0, 1) else y

    def depthwise(self, x):
        return self.convolution(x, groups=self.image(x)[1], filters=self.pick(1, 1, 1, 2))

    def transposed_convolution(self, x):
        channels, taps = self.image(x)[1], self.between(2, 4)
        weights = self.normal(channels, self.pick(1, 5, 16), taps, taps, terms=channels * taps)
        return self.node("ConvTranspose", x, weights, strides=[2, 2], pads=[self.between(0, (taps - 1) // 2)] * 4)

    def pool(self, x):
        self.image(x)
        if self.between(0, 3) == 0:
            return self.node("Mul", x, self.node("Sigmoid", self.node("GlobalAveragePool", x)))
        return self.node(self.pick("MaxPool", "AveragePool"), x, **self.window(x, [self.between(2, 3)] * 2))

    def activation(self, x):
        kind = self.pick("Relu", "Relu", "Clip", "SiLU", "LeakyRelu", "Tanh", "Sigmoid", "HardSwish", "Gelu", "Abs")
        if kind == "SiLU":
            return self.node("Mul", x, self.node("Sigmoid", x))
        return self.node(kind, x, *([np.float32(self.pick(0, -1)), np.float32(2)] if kind == "Clip" else []))

    def twin(self, x):
        return self.pick(*(name for name in self.values if self.shape(name) == self.shape(x)))

    def binary(self, x):
        shape = [self.pick(1, size) for size in self.shape(x)[self.axis(x) :]]
        other = self.pick(self.twin, self.twin, lambda _: self.normal(*shape), lambda _: self.input(shape))(x)
        return self.node(self.pick("Add", "Add", "Sub", "Mul", "Max", "Min"), *self.pick([x, other], [other, x]))

    def normalize(self, x):
        if self.between(0, 1):
            return self.node("Softmax", x, axis=self.axis(x))
        need(self.values[x].std(axis=-1).min() > 0.1)
        return self.node("LayerNormalization", x, *self.normal(2, self.shape(x)[-1]))

    def dense(self, x):
        x = self.node("Flatten", x) if self.between(0, 2) == 0 else x
        depth, columns = self.shape(x)[-1], self.pick(1, 3, 16, 37)
        y = self.node("MatMul", x, self.normal(depth, columns, terms=depth))
        return self.node("Add", y, self.normal(columns)) if self.between(0, 1) else y

    def attention(self, x):
        need(len(self.shape(x)) > 1)
        *batch, _, depth = self.shape(x)
        keys = self.node("Transpose", self.twin(x), perm=[*range(len(batch)), len(batch) + 1, len(batch)])
        scores = self.node("Mul", self.node("MatMul", x, keys), np.float32(1 / depth))
        return self.node("MatMul", self.node("Softmax", scores), self.twin(x))

    def transpose(self, x):
        return self.node("Transpose", x, perm=self.random.permutation(len(self.shape(x))).tolist())

    def regroup(self, x):
        shape, axis = list(self.shape(x)), self.axis(x)
        if len(shape) > 3 + self.between(0, 1):
            shape[max(axis - 1, 0) : max(axis, 1) + 1] = [-1]
        else:
            part = self.pick(1, 2, 3)
            need(shape[axis] % part == 0)
            shape[axis : axis + 1] = [part, -1]
        return self.node("Reshape", x, shape)

    def concat(self, x):
        if len(self.shape(x)) == 4 and self.between(0, 1):  # Siblings, as in Inception.
            channels = self.shape(x)[1]
            weights = [self.normal(self.pick(3, 8, 16), channels, 1, 1, terms=channels) for _ in range(2)]
            return self.node("Concat", *(self.node("Relu", self.node("Conv", x, w)) for w in weights), axis=1)
        return self.node("Concat", x, self.twin(x), axis=self.axis(x))

    def slice(self, x):
        axis = self.axis(x)
        start = self.between(0, self.shape(x)[axis] // 2)
        return self.node("Slice", x, [start], [self.pick(start + 1, 999)], [axis], [self.pick(1, 1, 2)])

    def pad(self, x):
        mode, axis = self.pick("constant", "constant", "edge", "reflect"), self.axis(x)
        need(self.shape(x)[axis] > 2)
        return self.node("Pad", x, [self.between(0, 2), self.between(0, 2)], None, [axis], mode=mode)

    def resize(self, x):
        self.image(x)
        return self.node("Resize", x, None, np.float32([1, 1, 2, self.pick(1, 2)]), mode=self.pick("nearest", "linear"))

    def reduce(self, x):
        kind = self.pick("ReduceMean", "ReduceSum", "ReduceMax")
        return self.node(kind, x, [self.axis(x)], keepdims=self.pick(0, 1, 1))

    def gather(self, x):
        axis = self.axis(x)
        return self.node("Gather", x, self.random.integers(self.shape(x)[axis], size=self.between(1, 5)), axis=axis)
