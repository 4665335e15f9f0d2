"""Reductions along axes, which stay with size 1, and running totals. Integers wrap."""

from collections.abc import Sequence

import halide as hl
from generators.algorithms import folds
from generators.algorithms.folds import MAX, MIN, PRODUCT, SUM, Operation, Window, cast, fold, widened
from generators.tensor import Tensor, constant, each


def _wrapping(x: Tensor) -> Tensor:
    return cast(x, hl.UInt(x.dtype.bits()))


def _for_long_chains(x: Tensor) -> Tensor:
    return cast(x, hl.Float(64)) if x.dtype.is_float() else _wrapping(x)


def total(x: Tensor, axes: Sequence[int]) -> Tensor:
    return cast(folds.float_sum(x, axes) if x.dtype.is_float() else fold(_wrapping(x), axes, SUM), x.dtype)


def mean(x: Tensor, axes: Sequence[int]) -> Tensor:
    """That of integers is rounded towards zero."""
    if x.dtype.is_float():
        return cast(folds.float_mean(x, axes), x.dtype)
    sums = total(cast(x, x.dtype.with_bits(64)), axes)
    count = constant(sums.dtype, folds.length(x, axes))
    return cast(each(lambda v: hl.select(v < 0, v + (count - 1), v) / count, sums), x.dtype)


def product(x: Tensor, axes: Sequence[int]) -> Tensor:
    return cast(fold(_for_long_chains(x), axes, PRODUCT), x.dtype)


def _extreme(x: Tensor, axes: Sequence[int], operation: Operation) -> Tensor:
    if not x.dtype.is_float():
        return cast(fold(_ordered(x), axes, operation), x.dtype)
    keeping_nan = Operation(operation.identity, lambda best, v: hl.select(hl.is_nan(v), v, operation.combine(best, v)))
    return cast(fold(widened(x), axes, keeping_nan), x.dtype)


def _ordered(x: Tensor) -> Tensor:
    return cast(x, hl.UInt(8)) if x.dtype.is_bool() else widened(x)


def maximum(x: Tensor, axes: Sequence[int]) -> Tensor:
    return _extreme(x, axes, MAX)


def minimum(x: Tensor, axes: Sequence[int]) -> Tensor:
    return _extreme(x, axes, MIN)


def index_of_extreme(x: Tensor, axis: int, *, greatest: bool, last_of_equals: bool) -> Tensor:
    """NaN is passed over, unless it comes first."""
    x = _ordered(x)
    choice = MAX if last_of_equals else MIN
    matches = each(
        lambda position, v, best: hl.select(v == best, position, choice.identity(hl.Int(32))),
        folds.positions_along(x, axis),
        x,
        fold(x, [axis], MAX if greatest else MIN),
    )
    found = cast(fold(matches, [axis], choice), hl.Int(64))
    if not x.dtype.is_float():
        return found
    first = Tensor(x.dtype, found.shape, lambda index: x.at(folds.replaced(index, {axis: hl.Expr(0)})))
    return each(lambda position, v: hl.select(hl.is_nan(v), hl.i64(0), position), found, first)


def _log_add_exp(a: hl.Expr, b: hl.Expr) -> hl.Expr:
    # Equal infinities have no difference.
    rest = hl.exp(hl.select(a == b, hl.f64(0), -hl.abs(a - b)))
    return MAX.combine(a, b) + hl.select(rest < hl.f64(1e-8), rest, hl.log(1 + rest))


LOG_SUM_EXP = Operation(MAX.identity, _log_add_exp)


def running(x: Tensor, axis: int, operation: Operation, window: Window, dtype: hl.Type) -> Tensor:
    """One pass of a running total. Each pass combines the totals of the one before, from farther apart."""
    return cast(folds.fold_windows(_for_long_chains(x), {axis: window}, operation), dtype)
