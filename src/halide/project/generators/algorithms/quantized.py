"""Elementwise operators between quantized integers and real numbers."""

from dataclasses import dataclass

import halide as hl
from generators.algorithms.fixed_point import Ties, centre, round_to_integer, round_within
from generators.algorithms.folds import cast
from generators.element_types import float32, int32, int64
from generators.tensor import Tensor, constant, each, named


def quantize(x: Tensor, scale: Tensor, zero: Tensor, ties: Ties, low: int, high: int) -> Tensor:
    def one(value: hl.Expr, step: hl.Expr, offset: hl.Expr) -> hl.Expr:
        steps = round_to_integer(value / step, ties, bits=20 if zero.dtype.bits() <= 16 else 40)
        wide = steps.type()
        return hl.cast(zero.dtype, hl.clamp(steps + hl.cast(wide, offset), constant(wide, low), constant(wide, high)))

    return each(one, cast(x, float32), cast(scale, float32), zero, dtype=zero.dtype)


def dequantize(x: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    wide = int32 if x.dtype.bits() <= 16 else int64
    reals = each(lambda step, v, z: hl.f32(v - z) * step, cast(scale, float32), cast(x, wide), cast(zero, wide))
    return cast(reals, scale.dtype)


def centred(x: Tensor, zero: int, left_shift: int) -> Tensor:
    return each(lambda v: centre(v, int32, zero, left_shift), x, dtype=int32)


def look_up(x: Tensor, entries: Tensor, least: int) -> Tensor:
    return each(lambda v: entries.at([hl.i32(v) - least]), x, dtype=entries.dtype)


@dataclass(frozen=True)
class Affine:
    """The integer q stands for (q - zero) * scale."""

    scale: float
    zero: int

    def dequantize(self, x: Tensor) -> Tensor:
        wide = int32 if x.dtype.bits() <= 16 and abs(self.zero) < 2**30 else int64
        return each(lambda v: hl.f32(v - self.zero) * constant(float32, self.scale), cast(x, wide), dtype=float32)

    def quantize(self, x: Tensor, dtype: hl.Type, ties: Ties, low: int, high: int) -> Tensor:
        def one(steps: hl.Expr) -> hl.Expr:
            return hl.cast(dtype, round_within(hl.select(hl.is_nan(steps), 0.0, steps), ties, self.zero, low, high))

        return each(one, named("steps", each(lambda v: v / constant(float32, self.scale), x)), dtype=dtype)
