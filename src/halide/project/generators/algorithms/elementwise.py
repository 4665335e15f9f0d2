"""Operators on each element alone."""

import halide as hl

from generators.tensor import Tensor, constant, each


def clamp(x: Tensor, low: float, high: float) -> Tensor:
    least, most = constant(x.dtype, low), constant(x.dtype, high)
    return each(lambda v: hl.select(v < least, least, v > most, most, v), x)


def add(a: Tensor, b: Tensor) -> Tensor:
    return each(lambda u, v: u + v, a, b)
