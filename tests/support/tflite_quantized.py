"""Seeded random quantized tensors for the models of `tflite_models`."""

import numpy as np

from support.tflite_models import fed, result

U8, I8, I16 = np.uint8, np.int8, np.int16


class Draw:
    """Draws tensors of one type. Scales are in proportion to its range, and `span` is that of an 8-bit type's."""

    def __init__(self, dtype, seed):
        self.dtype = dtype
        self.limits = np.iinfo(dtype)
        self.random = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low, high):
        return int(self.random.integers(low, high, endpoint=True))

    def affine(self, span=(0.5, 50)):
        """Real values span between `span[0]` and `span[1]`. The zero point of int16 is 0, as TFLite wants it."""
        low, high = self.limits.min, self.limits.max
        scale = np.exp(self.random.uniform(*np.log(span))) / (high - low)
        if self.between(0, 4) == 0:
            scale = 2.0 ** np.round(np.log2(scale))  # These give ties.
        zero_point = self.pick(low, high, self.between(low, high), self.between(low, high))
        return {"scale": scale, "zero_point": 0 if self.dtype == I16 else zero_point}

    def values(self, *shape):
        """A tenth of them are extreme."""
        low, high = self.limits.min, self.limits.max
        margin = (high - low) // 18
        return np.asarray(self.random.integers(low - margin, high + margin, shape).clip(low, high), self.dtype)

    def all_values(self):
        return np.arange(self.limits.min, self.limits.max + 1).astype(self.dtype)

    def input(self, *shape, span=(0.5, 50)):
        return fed(self.values(*shape), **self.affine(span))

    def result(self, span=(0.5, 50)):
        return result(self.dtype, **self.affine(span))

    def activation(self):
        return self.pick("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")


def draws(dtype, count):
    return [Draw(dtype, seed) for seed in range(count)]
