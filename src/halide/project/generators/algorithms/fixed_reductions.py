"""Reductions and normalisations of quantized integers. Rows lie along the last axis."""

from collections.abc import Callable, Sequence

import halide as hl
from generators.algorithms import fixed_functions, fixed_point
from generators.algorithms.folds import MAX, SUM, cast, fold, fold_in_order, shared
from generators.element_types import int32, int64
from generators.tensor import Index, Tensor, each

_SUM_SHIFT = 12  # The exponentials of 8-bit rows lose this many bits before they are summed.


def _last(x: Tensor) -> list[int]:
    return [len(x.shape) - 1]


def _row_sums(x: Tensor, magnitude_bits: int) -> Tensor:
    return fold(cast(x, int32 if x.shape[-1] << magnitude_bits < 2**31 else int64), _last(x), SUM)


def _saturated(function: Callable[..., hl.Expr], *operands: Tensor, dtype: hl.Type) -> Tensor:
    return each(lambda *values: hl.saturating_cast(dtype, function(*values)), *operands, dtype=dtype)


def _towards_zero(x: hl.Expr, divisor: int) -> hl.Expr:
    return hl.select(x < 0, x + (divisor - 1), x) / divisor


def _scaled_rows(
    x: Tensor, statistic: Tensor, factor: Callable[[hl.Expr], tuple[hl.Expr, hl.Expr]], shift: int = 0
) -> Tensor:
    """x * factor(statistic) * 2^shift"""
    mantissa = shared(each(lambda v: factor(v)[0], statistic, dtype=int32), _last(x))
    exponent = shared(each(lambda v: factor(v)[1] + shift, statistic, dtype=int32), _last(x))

    def scaled(v: hl.Expr, m: hl.Expr, e: hl.Expr) -> hl.Expr:
        return hl.select(e < -31, 0, fixed_point.multiply_rounding_twice(v, m, hl.max(e, -31)))

    return each(scaled, x, mantissa, exponent)


def _distances(x: Tensor) -> Tensor:
    """From the greatest element of the row."""
    return each(lambda v, top: hl.cast(hl.UInt(x.dtype.bits()), top - v), x, fold(x, _last(x), MAX), dtype=int32)


def _look_up(table: Tensor, distances: Tensor) -> Tensor:
    return each(lambda distance: hl.i32(table.at([hl.i32(distance)])), distances)


def _sums_of(exponentials: Tensor) -> Tensor:
    return _row_sums(each(lambda v: fixed_point.rounding_shift(v, _SUM_SHIFT), exponentials), 31 - _SUM_SHIFT)


def softmax(x: Tensor, exponentials: Tensor, dtype: hl.Type) -> Tensor:
    """The table has an entry in Q0 for each distance. The whole range of `dtype` stands for [0, 1)."""
    odds = _look_up(exponentials, _distances(x))
    steps = _scaled_rows(odds, _sums_of(odds), fixed_functions.reciprocal, dtype.bits() - _SUM_SHIFT)
    return _saturated(lambda v: v + hl.i32(dtype.min()), steps, dtype=dtype)


def log_softmax(x: Tensor, exponentials: Tensor, logits: Tensor) -> Tensor:
    """The logits are in Q5. The greatest value of the type stands for 0, and its step is 1/16."""
    distances = _distances(x)
    sums = _sums_of(_look_up(exponentials, distances))
    log_sums = shared(each(lambda v: fixed_functions.log(v, 31 - _SUM_SHIFT), sums, dtype=int32), _last(x))

    def sixteenths(logit: hl.Expr, log_sum: hl.Expr) -> hl.Expr:
        difference = hl.saturating_cast(int32, hl.i64(logit) - hl.i64(log_sum))
        return fixed_point.rounding_shift(difference, 22) + hl.i32(x.dtype.max())

    return _saturated(sixteenths, _look_up(logits, distances), log_sums, dtype=x.dtype)


def short_softmax(x: Tensor, exponentials: Tensor, reciprocals: Tensor) -> Tensor:
    """Of int16. `reciprocals` are 513 knots over [1, 2]. The result and the tables have 15 bits of fraction."""

    def without_exponent(v: hl.Expr, total: hl.Expr) -> hl.Expr:
        exponent = hl.u64(fixed_functions.bit_count(total) - 1)
        return hl.i32(((hl.u64(v) >> (exponent - 1)) + 1) >> 1)

    def reciprocal(total: hl.Expr) -> hl.Expr:
        fraction = hl.clamp(without_exponent(hl.i64(total) << 16, total) - 2**16, 0, 2**16 - 1)
        low, high = (hl.i32(reciprocals.at([fraction / 128 + knot])) for knot in (0, 1))
        return hl.i32(hl.i16(low + (hl.i32(hl.i16(high - low)) * (fraction % 128) + 64) / 128))

    odds = _look_up(exponentials, _distances(x))
    sums = _row_sums(odds, 15)
    factors = shared(each(reciprocal, sums, dtype=int32), _last(x))
    return _saturated(lambda v, factor, total: without_exponent(v * factor, total), odds, factors, sums, dtype=x.dtype)


def l2_normalize(x: Tensor, *, zero: int, left_shift: int, length_bits: int) -> Tensor:
    """Scales each row to the length 2^length_bits, around the middle of its type's range."""
    centred = each(lambda v: hl.i32(v) - zero, x, dtype=int32)
    squares = _row_sums(each(lambda v: v * v, centred), 18)
    shifted = each(lambda v: v * (1 << left_shift), centred)
    scaled = _scaled_rows(shifted, squares, fixed_functions.inverse_sqrt, length_bits - left_shift)
    return _saturated(lambda v: v + hl.i32(x.dtype.min()) + (1 << length_bits), scaled, dtype=x.dtype)


def layer_norm(
    x: Tensor, weights: Tensor, bias: Tensor, *, mantissa: int, exponent: int, fallback_variance: int
) -> Tensor:
    """Of int16. Rows are standardised to 10 bits of fraction, in which the bias is counted too."""
    one, count, wide = 2**10, x.shape[-1], cast(x, int64)

    def variance(squares: hl.Expr, mean: hl.Expr) -> hl.Expr:
        whole = (squares * (one * one // count) - mean * mean) / (one * one)
        return hl.select(whole >= 1, whole, hl.i64(fallback_variance))

    def weighted(standardised: hl.Expr, weight: hl.Expr, offset: hl.Expr) -> hl.Expr:
        y = fixed_point.rounding_shift(
            fixed_point.wrap(int32, hl.i64(standardised) * hl.i64(weight) + hl.i64(offset)), 10
        )
        return fixed_point.multiply_rounding_twice(y, mantissa, exponent)

    means = shared(each(lambda total: _towards_zero(total * one, count), fold(wide, _last(x), SUM)), _last(x))
    variances = shared(each(variance, fold(each(lambda v: v * v, wide), _last(x), SUM), means), _last(x))
    centred = cast(each(lambda v, mean: v * one - mean, wide, means), int32)
    standardised = _scaled_rows(centred, variances, fixed_functions.inverse_sqrt)
    return _saturated(weighted, standardised, weights, bias, dtype=x.dtype)


def rescale_sums(sums: Tensor, dtype: hl.Type, *, offset: int, mantissa: int, exponent: int, zero: int) -> Tensor:
    def rescaled(total: hl.Expr) -> hl.Expr:
        centred = fixed_point.centre(total, int32, offset, 0)
        return hl.i64(fixed_point.multiply_rounding_twice(centred, mantissa, exponent)) + zero

    return _saturated(rescaled, sums, dtype=dtype)


def product(x: Tensor, axes: Sequence[int], *, input_zero: int, mantissa: int, exponent: int, zero: int) -> Tensor:
    """Each factor takes an equal share of the rescaling, so that the product stays in range."""

    def rescaled(v: hl.Expr) -> hl.Expr:
        return fixed_point.multiply_short_mantissa(hl.i64(v), mantissa, exponent)

    def step(total: hl.Expr, index: Index) -> hl.Expr:
        factor, is_first = hl.i32(x.at(index)) - input_zero, sum(index[axis] for axis in axes) == 0
        return hl.select(is_first, factor, rescaled(hl.i64(total) * hl.i64(factor)))

    products = fold_in_order(x, axes, hl.Expr(0), step) if axes else each(lambda v: hl.i32(v) - input_zero, x)
    return _saturated(lambda v: hl.i64(rescaled(v)) + zero, products, dtype=x.dtype)
