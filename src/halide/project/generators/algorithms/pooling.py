"""Poolings of [batch, spatial..., channels], with a window for each spatial axis."""

import math
from collections.abc import Sequence

import halide as hl
from generators.algorithms.folds import MAX, SUM, Window, cast, fold_windows, for_sums, widened
from generators.tensor import Tensor, constant, each


def maximum(x: Tensor, windows: Sequence[Window]) -> Tensor:
    return cast(fold_windows(widened(x), dict(enumerate(windows, start=1)), MAX), x.dtype)


def average(x: Tensor, windows: Sequence[Window], counts: Tensor | int) -> Tensor:
    """`counts` are the divisors. An average of integers is rounded with ties away from zero."""
    taps = math.prod(window.taps for window in windows)
    terms = for_sums(x, taps) if x.dtype.is_float() else cast(x, hl.Int(32 if taps << x.dtype.bits() < 2**30 else 64))
    sums = fold_windows(terms, dict(enumerate(windows, start=1)), SUM)

    def divide(total: hl.Expr, count: hl.Expr) -> hl.Expr:
        count = hl.cast(sums.dtype, count)
        if x.dtype.is_float():
            return total / count
        return (2 * total + count - hl.cast(sums.dtype, total < 0)) / (2 * count)

    if isinstance(counts, int):
        return cast(each(lambda total: divide(total, constant(sums.dtype, counts)), sums), x.dtype)
    return cast(each(divide, sums, counts), x.dtype)
