"""gemmlowp's approximations on 32-bit fixed-point numbers, bit for bit. Qm has m integer bits and 31 - m of fraction.

A function that gives a mantissa and an exponent stands for mantissa * 2^(exponent - 31).
"""

import math

import halide as hl
from generators.algorithms.fixed_point import INT32_MAX, doubling_high_product, rounding_shift, wrapping_shift

_LARGEST = INT32_MAX  # It stands for 1 in Q0.
_times = doubling_high_product  # Qm * Qn gives Q(m + n).


def _fixed(x: float, integer_bits: int = 0) -> hl.Expr:
    return hl.Expr(round(math.ldexp(x, 31 - integer_bits)))


def _saturating_shift(x: hl.Expr, shift: hl.Expr | int) -> hl.Expr:
    return hl.saturating_cast(hl.Int(32), hl.i64(x) << hl.i64(shift))


def _midpoint(a: hl.Expr, b: hl.Expr) -> hl.Expr:
    """Of numbers that are not negative."""
    return hl.i32((hl.i64(a) + hl.i64(b) + 1) >> 1)


def _reciprocal_of_one_plus(x: hl.Expr) -> hl.Expr:
    """Both in Q0: three Newton steps in Q2 on half of the divisor, from the best linear guess."""
    half = _midpoint(x, hl.Expr(_LARGEST))
    y = _fixed(48 / 17, 2) + _times(half, _fixed(-32 / 17, 2))
    for _ in range(3):
        y = y + _saturating_shift(_times(y, _fixed(1, 2) - _times(half, y)), 2)
    return _saturating_shift(y, 1)


def bit_count(x: hl.Expr) -> hl.Expr:
    """Of a positive number, from its exponent as a float: Halide can't count leading zeros in OpenCL."""
    # Without its second bit, it can't be rounded up to the next power of two.
    return hl.i32(hl.reinterpret(hl.UInt(32), hl.f32(x & ~(x >> 1))) >> 23) - 126


def reciprocal(x: hl.Expr) -> tuple[hl.Expr, hl.Expr]:
    fraction = hl.i32(hl.u64(x) << hl.u64(64 - bit_count(x)) >> 32) & _LARGEST
    return _reciprocal_of_one_plus(fraction), 1 - bit_count(x)


def inverse_sqrt(x: hl.Expr) -> tuple[hl.Expr, hl.Expr]:
    # Powers of four take x to [2^27, 2^29), and five Newton steps in Q3 start from 1.
    fours = (bit_count(hl.max(x, 1)) - 28) / 2
    half = rounding_shift(hl.i32(hl.i64(x) >> hl.i64(2 * fours)) / 2, 1)
    y = _fixed(1, 3)
    for _ in range(5):
        cube = _saturating_shift(_times(_times(y, y), y), 6)
        y = _saturating_shift(_times(_fixed(1.5, 3), y) - _times(half, cube), 3)
    exponent = -11 - fours
    mantissa = wrapping_shift(_times(y, _fixed(math.sqrt(0.5))), hl.max(exponent, 0))
    return hl.select(x <= 1, _LARGEST, mantissa), hl.select(x <= 1, 0, hl.min(exponent, 0))


def log(x: hl.Expr, fraction_bits: int) -> hl.Expr:
    """log(x / 2^fraction_bits) in Q5, for a quotient of at least 1."""
    excess = hl.max(bit_count(x) - 31, 0)
    z = hl.i32(hl.i64(x) >> hl.i64(excess))
    root, sqrt_half = math.sqrt(math.sqrt(2)), _fixed(math.sqrt(0.5))

    # x = r * 2^(quarters / 4) / centre, with r in [sqrt(1/2), 1). Of the two candidates, the wrong one saturates.
    centre = _fixed(1 / root)
    bits, lower_bits = bit_count(z), bit_count(_times(z, sqrt_half))
    r = hl.min(
        _saturating_shift(_times(wrapping_shift(z, 31 - bits), sqrt_half), 1), _saturating_shift(z, 31 - lower_bits)
    )
    quarters = hl.max(4 * bits - 3, 4 * lower_bits - 1) + 4 * (excess - fraction_bits)

    # A rational function around the centre.
    q = 2 * (r - centre)
    square = _times(q, q)
    numerator = _times(q, r) + _times(_times(q, square), _fixed(11 / 240 * root))
    slope = _fixed(2 / root - root) + q + _times(_fixed(root / 20), square)
    denominator_less_one = _times(_midpoint(r, centre), slope) + _times(_fixed(root / 4), q)
    whole = _times(quarters * _fixed(0.25, 6), _fixed(math.log(2)))
    rest = _times(rounding_shift(numerator, 6), _reciprocal_of_one_plus(denominator_less_one))
    return _saturating_shift(whole + rest, 1)
