"""The arithmetic that takes integers from one scale to another. It is exact for all arguments.

A fixed-point multiplier is mantissa * 2^(exponent - 31), both of them int32, with an exponent of at least -31.
"""

from dataclasses import dataclass
from typing import Literal

import halide as hl
from generators.element_types import float32, int32, int64, uint32, uint64
from generators.tensor import Tensor, constant, each

Ties = Literal["even", "away"]
INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1


def unsigned(x: hl.Expr) -> hl.Expr:
    """The same bits in a type that wraps. Halide leaves the overflow of int32 and int64 undefined."""
    return hl.cast(hl.UInt(x.type().bits()), x)


def wrap(dtype: hl.Type, x: hl.Expr) -> hl.Expr:
    """An integer's lowest bits."""
    return hl.reinterpret(dtype, hl.cast(hl.UInt(dtype.bits()), x))


def doubling_high_product(a: hl.Expr, b: hl.Expr) -> hl.Expr:
    """The high half of 2 * a * b, with ties rounded up. Saturates for the one product that overflows."""
    return hl.rounding_mul_shift_right(hl.i32(a), hl.i32(b), 31)


def rounding_shift(x: hl.Expr, shift: hl.Expr | int) -> hl.Expr:
    """x / 2^shift, with ties away from zero, for a shift from 0 to 31."""
    dropped = (hl.u32(1) << hl.u32(shift)) - 1
    rounds_up = (unsigned(x) & dropped) > (dropped >> 1) + (unsigned(x) >> 31)
    return (x >> hl.u32(shift)) + hl.i32(rounds_up)


def wrapping_shift(x: hl.Expr, shift: hl.Expr | int) -> hl.Expr:
    """x * 2^shift, for any shift that isn't negative."""
    bits = hl.u32(shift)
    return wrap(int32, hl.select(bits < 32, hl.u32(x) << hl.min(bits, 31), hl.u32(0)))


def multiply_rounding_twice(x: hl.Expr, mantissa: hl.Expr | int, exponent: hl.Expr | int) -> hl.Expr:
    """Rounded once by the product, and once more by a negative exponent."""
    power = hl.i32(exponent)
    product = doubling_high_product(wrapping_shift(x, hl.max(power, 0)), hl.i32(mantissa))
    return rounding_shift(product, hl.max(-power, 0))


def multiply_by_fraction(x: hl.Expr, mantissa: hl.Expr, exponent: hl.Expr, rectified: bool = False) -> hl.Expr:
    """The same in fewer steps, for a mantissa that isn't negative and an exponent that is. Nothing can overflow then.

    If the result is going to be `rectified`, a negative tie may as well round up.
    """
    # Arm has an instruction for the saturating product. Elsewhere the saturation would cost as much as the rest.
    # The highest bit is dropped again: it only keeps Halide from guarding the sum against overflow.
    plain = wrap(int32, (unsigned(hl.widening_mul(x, mantissa)) + constant(uint64, 2**63 + 2**30)) >> 31)
    product = hl.select(hl.target_arch_is(hl.TargetArch.ARM), doubling_high_product(x, mantissa), plain)
    if not rectified:
        product += x >> 31
    return ((product >> unsigned(~exponent)) + 1) >> 1


def multiply_short_mantissa(x: hl.Expr, mantissa: hl.Expr | int, exponent: hl.Expr | int) -> hl.Expr:
    """Of an int64, with the mantissa cut to 15 bits and ties rounded up."""
    short = hl.min((hl.i64(mantissa) + 2**15) >> 16, 0x7FFF)
    product, shift = hl.u64(x) * unsigned(short), 15 - hl.i32(exponent)
    right = hl.u64(hl.max(shift, 1))
    rounded = wrap(int64, product + (hl.u64(1) << (right - 1))) >> right
    return hl.select(shift > 0, wrap(int32, rounded), wrapping_shift(product, hl.max(-shift, 0)))


def round_float(x: hl.Expr, ties: Ties) -> hl.Expr:
    """The nearest integer, still as a float32."""
    if ties == "even":
        return hl.round(x)
    # With 0.5, the float just below that would round up.
    below_half = hl.reinterpret(float32, (hl.reinterpret(uint32, x) & constant(uint32, 2**31)) | 0x3EFFFFFF)
    return hl.strict_float(hl.trunc(x + below_half))


def round_to_integer(x: hl.Expr, ties: Ties, bits: int = 40) -> hl.Expr:
    """Saturates at 2^bits in either direction, and NaN gives 0. The result is int32 if that holds it, else int64."""
    bound = constant(float32, 2**bits)
    x = hl.select(hl.is_nan(x), 0.0, x > bound, bound, x < -bound, -bound, x)
    return hl.strict_float(hl.cast(int32 if bits < 31 else int64, round_float(x, ties)))


def offset_within(x: hl.Expr, zero: int, low: int, high: int) -> hl.Expr:
    """clamp(x + zero, low, high) as int32, where the sum doesn't overflow."""
    if low - zero < INT32_MIN or high - zero > INT32_MAX:
        x = hl.i64(x)
    return hl.i32(hl.clamp(x, constant(x.type(), low - zero), constant(x.type(), high - zero)) + zero)


def round_within(x: hl.Expr, ties: Ties, zero: int, low: int, high: int) -> hl.Expr:
    """clamp(round_to_integer(x) + zero, low, high) as int32, for an x that isn't NaN."""
    if max(abs(low - zero), abs(high - zero)) > 2**24:
        return offset_within(round_to_integer(x, ties), zero, low, high)
    return hl.strict_float(hl.i32(round_float(hl.clamp(x, float(low - zero), float(high - zero)), ties))) + zero


@dataclass(frozen=True)
class Rescale:
    """clamp(multiply((x - input_zero) * 2^left_shift) + output_zero, low, high), with multipliers by the last axis."""

    arithmetic: Literal["twice", "fraction", "short", "even", "away"]
    # The mantissas and the exponents, or else one tensor of float32.
    multipliers: list[Tensor]
    input_zero: int = 0
    left_shift: int = 0
    output_zero: int = 0
    low: int = INT32_MIN
    high: int = INT32_MAX

    def __call__(self, x: Tensor, dtype: hl.Type = int32) -> Tensor:
        return each(lambda *values: hl.cast(dtype, self.apply(*values)), x, *self.multipliers, dtype=dtype)

    def apply(self, x: hl.Expr, *multiplier: hl.Expr) -> hl.Expr:
        bounds = self.output_zero, self.low, self.high
        if self.arithmetic == "even" or self.arithmetic == "away":
            if self.input_zero or self.left_shift or x.type() == uint64:
                is_small = (2 ** x.type().bits() + abs(self.input_zero)) << self.left_shift <= INT32_MAX
                x = centre(x, int32 if is_small else int64, self.input_zero, self.left_shift)
            return round_within(hl.f32(x) * multiplier[0], self.arithmetic, *bounds)

        x = centre(x, int64 if self.arithmetic == "short" else int32, self.input_zero, self.left_shift)
        mantissa, exponent = multiplier
        if self.arithmetic == "fraction":
            y = multiply_by_fraction(x, mantissa, exponent, rectified=self.low >= self.output_zero)
        elif self.arithmetic == "twice":
            y = multiply_rounding_twice(x, mantissa, exponent)
        else:
            y = multiply_short_mantissa(x, mantissa, exponent)
        return offset_within(y, *bounds)


def centre(x: hl.Expr, dtype: hl.Type, zero: int, left_shift: int) -> hl.Expr:
    """(x - zero) * 2^left_shift, wrapping as `dtype` does."""
    if zero == 0 and left_shift == 0:
        return x if x.type() == dtype else wrap(dtype, x)
    return wrap(dtype, (unsigned(wrap(dtype, x)) - unsigned(constant(dtype, zero))) << left_shift)
