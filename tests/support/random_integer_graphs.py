"""Seeded random TFLite graphs of bytes."""

import math

import numpy as np

from support.tflite_models import Model, const, result
from support.tflite_quantized import I8, U8, Draw

MOST_ELEMENTS = 40_000
# Near enough to each other that a layer neither clamps most of its results nor rounds them to one value.
SPAN = (4, 12)


class IntegerGraph:
    """Without `averages`, it lacks the operators that ONNX and MNN compute in floats, where a tie may go either way."""

    def __init__(self, seed, averages=True):
        self.draw = draw = Draw(U8 if seed % 3 == 0 else I8, seed)
        self.model = Model()
        side = draw.pick(6, 14, 40)
        shape = (draw.pick(1, 1, 2), draw.between(2, side), draw.between(2, side), draw.pick(1, 3, 8, 19))
        self.values = [draw.input(*shape, span=SPAN)]
        common = [self.convolution, self.convolution, self.depthwise, self.binary]
        layers = 2 * common + [self.pool, self.function, self.concat, self.move, self.resize]
        layers += [self.average] * 3 if averages else []
        for _ in range(draw.between(4, 16)):
            x = self.values[-1] if draw.between(0, 3) else draw.pick(*self.values)
            if math.prod(x.shape) <= MOST_ELEMENTS:
                self.values.append(draw.pick(*layers)(x))
        self.dense(self.values[-1])
        self.inputs = self.model.samples

    def op(self, operator, x, *operands, shape=None, affine=None, **options):
        """Without `affine`, the result has the scale and zero point of `x`."""
        affine = affine or {"scale": x.scale, "zero_point": x.zero_point}
        out = result(self.draw.dtype, shape=tuple(shape or x.shape), **affine)
        return self.model.op(operator, x, *operands, out=out, **options)

    def window(self, x, taps):
        """The options, and the result's batch, height and width."""
        stride = self.draw.pick(1, 1, 1, 2)
        padding = self.draw.pick("SAME", "SAME", "VALID") if min(x.shape[1:3]) >= taps else "SAME"
        sizes = [math.ceil((size - (taps - 1) * (padding == "VALID")) / stride) for size in x.shape[1:3]]
        return {"strides": (stride, stride), "padding": padding}, (x.shape[0], *sizes)

    def product(self, operator, x, weight_shape, axis, shape, **options):
        draw, channels = self.draw, weight_shape[axis]
        per_channel = draw.dtype == I8 and operator != "FULLY_CONNECTED"
        terms = math.prod(weight_shape) / channels
        scale = np.float32(draw.random.uniform(0.5, 1.5, channels if per_channel else 1) / 100 / math.sqrt(terms))
        zero = 0 if draw.dtype == I8 else draw.between(120, 136)
        values = draw.values(*weight_shape).clip(-127, None) if draw.dtype == I8 else draw.values(*weight_shape)
        weights = const(values, scale=scale, zero_point=zero, quantized_axis=axis)
        bias = const(draw.random.integers(-999, 999, channels, np.int32), scale=scale * np.float32(x.scale))
        options |= {"affine": draw.affine(SPAN), "activation": draw.pick("NONE", "NONE", "RELU6")}
        return self.op(operator, x, weights, bias, shape=(*shape, channels), **options)

    def convolution(self, x):
        taps = self.draw.pick(1, 1, 3, 3, 5)
        options, shape = self.window(x, taps)
        return self.product(
            "CONV_2D", x, (self.draw.pick(1, 4, 16, 23, 32), taps, taps, x.shape[3]), 0, shape, **options
        )

    def depthwise(self, x):
        taps, multiplier = self.draw.pick(3, 3, 5), self.draw.pick(1, 1, 1, 2)
        options, shape = self.window(x, taps)
        weight_shape = (1, taps, taps, x.shape[3] * multiplier)
        return self.product("DEPTHWISE_CONV_2D", x, weight_shape, 3, shape, depth_multiplier=multiplier, **options)

    def dense(self, x):
        rows = (math.prod(x.shape[:3]),)
        return self.product("FULLY_CONNECTED", x, (self.draw.pick(2, 10, 33), x.shape[3]), 0, rows)

    def twin(self, x):
        return self.draw.pick(*(y for y in self.values if y.shape == x.shape))

    def binary(self, x):
        draw = self.draw
        other = self.twin(x) if draw.between(0, 2) else const(draw.values(x.shape[3]), **draw.affine(SPAN))
        return self.op(draw.pick("ADD", "ADD", "SUB", "MUL"), x, other, affine=draw.affine(SPAN))

    def pool(self, x, kind="MAX_POOL_2D"):
        taps = self.draw.between(2, 3)
        options, shape = self.window(x, taps)
        return self.op(kind, x, shape=(*shape, x.shape[3]), filter=(taps, taps), **options)

    def function(self, x, kind=None):
        kind = kind or self.draw.pick("LOGISTIC", "HARD_SWISH", "QUANTIZE", "RELU")
        unit = {"scale": 1 / 256, "zero_point": self.draw.limits.min}
        affine = unit if kind in ("LOGISTIC", "SOFTMAX") else self.draw.affine(SPAN)
        return self.op(kind, x, affine=affine, **({"beta": 1.0} if kind == "SOFTMAX" else {}))

    def concat(self, x):
        axis = self.draw.pick(1, 3, 3)
        other = self.op("QUANTIZE", self.twin(x), affine={"scale": x.scale, "zero_point": x.zero_point})
        shape = [size * (2 if i == axis else 1) for i, size in enumerate(x.shape)]
        return self.op("CONCATENATION", x, other, shape=shape, axis=axis)

    def move(self, x):
        batch, height, width, channels = x.shape
        before, after = self.draw.between(0, 1), self.draw.between(0, 2)
        kind, operands, shape = self.draw.pick(
            ("TRANSPOSE", [[0, 2, 1, 3]], (batch, width, height, channels)),
            ("TRANSPOSE", [[0, 3, 1, 2]], (batch, channels, height, width)),
            ("RESHAPE", [[batch, -1, 1, channels]], (batch, height * width, 1, channels)),
            (
                "PAD",
                [[[0, 0], [before, after], [0, after], [0, 0]]],
                (batch, height + before + after, width + after, channels),
            ),
            ("SLICE", [[0, 0, 0, channels // 2], [-1] * 4], (batch, height, width, channels - channels // 2)),
        )
        return self.op(kind, x, *operands, shape=shape)

    def resize(self, x, kind="RESIZE_NEAREST_NEIGHBOR"):
        sizes = [2 * size for size in x.shape[1:3]]
        return self.op(
            kind, x, sizes, shape=(x.shape[0], *sizes, x.shape[3]), half_pixel_centers=self.draw.pick(False, True)
        )

    def average(self, x):
        kinds = [(self.pool, "AVERAGE_POOL_2D"), (self.resize, "RESIZE_BILINEAR"), (self.function, "SOFTMAX")]
        layer, kind = self.draw.pick(*kinds, (self.excite, "MEAN"))
        return layer(x, kind)

    def excite(self, x, kind):
        shape = (x.shape[0], 1, 1, x.shape[3])
        means = self.op(kind, x, [1, 2], shape=shape, affine=self.draw.affine(SPAN), keep_dims=True)
        return self.op("MUL", x, means, affine=self.draw.affine(SPAN))
