"""Operators that scale floats by a statistic of their neighbours."""

import operator

import halide as hl
from generators.algorithms import elementary
from generators.algorithms.folds import (
    MAX,
    MIN,
    SUM,
    Window,
    cast,
    float_mean,
    float_sum,
    fold,
    fold_windows,
    shared,
    widened,
)
from generators.tensor import Index, Tensor, constant, each


def _shifted_logits(x: Tensor, axis: int, beta: float) -> Tensor:
    """Their greatest is 0."""
    x = widened(x)
    return each(lambda v, top: (v - top) * constant(x.dtype, beta), x, fold(x, [axis], MAX if beta >= 0 else MIN))


def softmax(x: Tensor, axis: int, beta: float) -> Tensor:
    odds = each(elementary.exp_nonpositive, _shifted_logits(x, axis, beta))
    factor = shared(each(lambda total: 1 / total, float_sum(odds, [axis])), [axis])
    return cast(each(operator.mul, odds, factor), x.dtype)


def log_softmax(x: Tensor, axis: int, beta: float) -> Tensor:
    logits = _shifted_logits(x, axis, beta)
    # In float32, the 1 that the greatest adds would swallow a small rest.
    total = fold(cast(each(elementary.exp_nonpositive, logits), hl.Float(64)), [axis], SUM)
    return cast(each(operator.sub, logits, shared(cast(each(hl.log, total), logits.dtype), [axis])), x.dtype)


def layer_norm(
    x: Tensor, scale: Tensor | None, shift: Tensor | None, *, axis: int, epsilon: float, centred: bool
) -> Tensor:
    """Over the axes from `axis` on, whose shape `scale` and `shift` have."""
    axes, y = range(axis, len(x.shape)), widened(x)
    if centred:
        y = each(operator.sub, y, shared(float_mean(y, axes), axes))
    variance = float_mean(each(lambda v: v * v, y), axes)
    y = each(operator.mul, y, shared(each(lambda v: 1 / hl.sqrt(v + constant(y.dtype, epsilon)), variance), axes))
    if scale is not None:
        y = each(operator.mul, y, widened(scale))
    if shift is not None:
        y = each(operator.add, y, widened(shift))
    return cast(y, x.dtype)


def _power(base: hl.Expr, exponent: float) -> hl.Expr:
    # Nearly all networks have one of these two, for which square roots are much faster.
    if exponent == -0.5:
        return 1 / hl.sqrt(base)
    if exponent == -0.75:
        return 1 / (hl.sqrt(base) * hl.sqrt(hl.sqrt(base)))
    if exponent.is_integer() and abs(exponent) < 2**31:
        return hl.pow(base, int(exponent))
    return elementary.exp(elementary.log(base) * constant(base.type(), exponent))


def local_response(x: Tensor, *, before: int, after: int, bias: float, alpha: float, beta: float) -> Tensor:
    """x[c] / (bias + alpha * (x[c - before]^2 + ... + x[c + after]^2)) ^ beta, along the last axis."""
    wide, channels = widened(x), x.shape[-1]
    before, after = min(before, channels - 1), min(after, channels - 1)

    def padded_square(index: Index) -> hl.Expr:
        channel = index[-1] - before
        v = wide.at([*index[:-1], hl.clamp(hl.likely(channel), 0, channels - 1)])
        return hl.select((channel < 0) | (channel >= channels), constant(wide.dtype, 0), hl.likely(v * v))

    padded_shape = [*x.shape[:-1], before + channels + after]
    squares = shared(Tensor(wide.dtype, padded_shape, padded_square, x.stages), [len(x.shape) - 1])
    sums = fold_windows(squares, {len(x.shape) - 1: Window(channels, before + 1 + after)}, SUM)
    bases = each(lambda total: constant(wide.dtype, bias) + constant(wide.dtype, alpha) * total, sums)
    return cast(each(lambda v, base: v * _power(base, -beta), wide, bases), x.dtype)
