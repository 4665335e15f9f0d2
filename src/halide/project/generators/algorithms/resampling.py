"""Resizing. Where each result lies in the input is worked out when compiling, and comes in lists."""

from collections.abc import Sequence
from dataclasses import dataclass

import halide as hl
from generators.algorithms.folds import cast, replaced, widened
from generators.tensor import Index, Tensor, constant, each


@dataclass(frozen=True)
class Samples:
    """Result i along `axis` lies between the elements low[i] and high[i], and weights[i] of the way."""

    axis: int
    low: Tensor
    high: Tensor
    weights: Tensor

    def weights_for(self, x: Tensor) -> Tensor:
        shape = [*self.weights.shape, *[1] * (len(x.shape) - self.axis - 1)]
        return Tensor(self.weights.dtype, shape, lambda index: self.weights.at(index[:1]))


def nearest(x: Tensor, axis: int, sources: Tensor) -> Tensor:
    def at(index: Index) -> hl.Expr:
        return x.at(replaced(index, {axis: hl.clamp(sources.at([index[axis]]), 0, x.shape[axis] - 1)}))

    return Tensor(x.dtype, [*x.shape[:axis], *sources.shape, *x.shape[axis + 1 :]], at, x.stages)


def _ends(x: Tensor, samples: Samples) -> list[Tensor]:
    return [nearest(x, samples.axis, sources) for sources in (samples.low, samples.high)]


def linear(x: Tensor, axes: Sequence[Samples]) -> Tensor:
    def blend(low: hl.Expr, high: hl.Expr, weight: hl.Expr) -> hl.Expr:
        weight = hl.cast(low.type(), weight)
        # An infinity that has no weight must not give NaN.
        return hl.select(weight == 0, low, low * (1 - weight) + high * weight)

    y = widened(x)
    for samples in axes:
        y = each(blend, *_ends(y, samples), samples.weights_for(y))
    return cast(y, x.dtype)


def fixed_bilinear(x: Tensor, rows: Samples, columns: Samples, fraction_bits: int) -> Tensor:
    """The sum is exact, and rounded with ties away from zero."""
    dtype = hl.Int(32 if x.dtype.bits() + 2 * fraction_bits < 31 else 64)
    one = constant(dtype, 1 << fraction_bits)

    def blend(low: hl.Expr, high: hl.Expr, weight: hl.Expr) -> hl.Expr:
        return low * one + (high - low) * hl.cast(dtype, weight * (1 << fraction_bits))

    y = cast(x, dtype)
    for samples in (rows, columns):
        y = each(blend, *_ends(y, samples), samples.weights_for(y))
    return cast(each(lambda v: (v + one * one / 2 - hl.cast(dtype, v < 0)) >> (2 * fraction_bits), y), x.dtype)


def rounded_bilinear(x: Tensor, rows: Samples, columns: Samples) -> Tensor:
    """The sum is in float32, column by column, and rounded with ties up."""

    def blend(a: hl.Expr, b: hl.Expr, c: hl.Expr, d: hl.Expr, down: hl.Expr, right: hl.Expr) -> hl.Expr:
        up, left = 1 - down, 1 - right
        return hl.i32(hl.floor(a * up * left + b * down * left + c * up * right + d * down * right + 0.5))

    corners = [corner for column in _ends(cast(x, hl.Float(32)), columns) for corner in _ends(column, rows)]
    return cast(each(blend, *corners, rows.weights_for(x), columns.weights_for(x), dtype=hl.Int(32)), x.dtype)
