"""Sums of products: convolutions and matrix products, of floats and of integers.

Weights come packed as [matrices, panels, taps, depth / run, panel * run]. A panel holds neighbouring filters, as many
as are computed together. A run is the consecutive factors that one lane of a dot product instruction takes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import halide as hl
from generators.algorithms import movement
from generators.tensor import Index, Shape, Stage, Tensor, constant, define, each, read, stages_of, variables


@dataclass(eq=False)
class Sums(Stage):
    """A Func of the output's shape that starts at zero, and has one update that adds all its terms."""

    terms: int  # Of each sum.


@dataclass(eq=False)
class DenseSums(Sums):
    """The channels of a panel share their inputs. The reduction's variables are run, depth and taps."""

    panel: int
    run: int
    pixel_axes: int  # So many axes before the channels share their weights.
    input_bytes: int
    weight_bytes: int


@dataclass(eq=False)
class ChannelSums(Sums):
    """Each channel has inputs of its own. The reduction's variables are the taps, innermost axis first."""

    overlapping_taps: int  # Along the last spatial axis, if neighbouring pixels read the same inputs there. Else 1.


def _sum(dtype: hl.Type, shape: Shape, term: Callable[[Index], hl.Expr]) -> hl.Func:
    func, index = define("sums", len(shape), lambda _: constant(dtype, 0)), variables(len(shape))
    func[index[::-1]] += term([hl.Expr(i) for i in index])
    return func


def _tensor(sums: Sums, *operands: Tensor) -> Tensor:
    return Tensor(sums.func.type(), sums.shape, lambda index: read(sums.func, index), (*stages_of(*operands), sums))


def _domain(extents: Shape) -> tuple[hl.RDom, list[hl.Expr]]:
    domain = hl.RDom([(0, extent) for extent in reversed(extents)], "r")
    return domain, [hl.Expr(domain[axis]) for axis in reversed(range(len(extents)))]


def _offset(index: Index, shape: Shape) -> hl.Expr:
    """The row-major position in an array that is broadcast along its axes of size one."""
    offset = hl.Expr(0)
    for i, size in zip(index[len(index) - len(shape) :], shape, strict=True):
        offset = offset if size == 1 else offset * size + i
    return offset


def _bytes(x: Tensor) -> int:
    return prod(x.shape) * int(x.dtype.bits()) // 8


def centre(x: Tensor, zero: int | Tensor, dtype: hl.Type) -> Tensor:
    """Factors in the type in which they are multiplied, counted from their zero point."""
    if isinstance(zero, Tensor):
        return each(lambda v, z: hl.cast(dtype, v) - hl.cast(dtype, z), x, zero, dtype=dtype)
    return each(lambda v: hl.cast(dtype, v) - constant(dtype, zero), x, dtype=dtype)


def surround(x: Tensor, before: Shape, shape: Shape, fill: int) -> Tensor:
    return movement.pad(x, before, shape, Tensor(x.dtype, [], lambda _: constant(x.dtype, fill)))


def pack(filters: Tensor, panel: int, run: int) -> Tensor:
    """Packs [matrices, filters, taps, depth], for weights that are not known before a run."""
    matrices, count, taps, depth = filters.shape
    panels, runs = -(-count // panel), -(-depth // run)
    whole = surround(filters, [0, 0, 0, 0], [matrices, panels * panel, taps, runs * run], 0)
    return Tensor(
        filters.dtype,
        [matrices, panels, taps, runs, panel * run],
        lambda i: whole.at([i[0], i[1] * panel + i[4] // run, i[2], i[3] * run + i[4] % run]),
        filters.stages,
    )


def _dense(
    x: Tensor,
    weights: Tensor,
    shape: Shape,
    dtype: hl.Type,
    run: int,
    start: Callable[[Index, Index], Index],
    taps: Shape = (),
    matrices: Shape = (),
) -> Tensor:
    """`start(index, tap)` is where in x the factors of a tap begin. They follow each other along its last axis."""
    runs, panel = weights.shape[3], weights.shape[4] // run
    _, (*tap, step, within) = _domain([*taps, runs, run])

    def term(index: Index) -> hl.Expr:
        *row, first = start(index, tap)
        matrix, channel = _offset(index[:-2], matrices), index[-1]
        weight = weights.at([matrix, channel // panel, _offset(tap, taps), step, channel % panel * run + within])
        return hl.cast(dtype, x.at([*row, first + step * run + within])) * hl.cast(dtype, weight)

    terms, pixel_axes = prod(taps) * runs * run, 1 if prod(matrices) > 1 else len(shape) - 1
    sums = DenseSums(_sum(dtype, shape, term), shape, terms, panel, run, pixel_axes, _bytes(x), _bytes(weights))
    return _tensor(sums, x, weights)


def matmul(
    a: Tensor, weights: Tensor, shape: Shape, dtype: hl.Type, *, run: int, depth: int, matrices: Shape
) -> Tensor:
    """Each matrix of `a` is one line of its last axis. `matrices` are the leading axes of the weights."""

    def start(index: Index, _: Index) -> Index:
        return [*index[len(shape) - len(a.shape) - 1 : -2], index[-2] * depth]

    broadcast = Tensor(a.dtype, a.shape, a.broadcast_at, a.stages)
    return _dense(broadcast, weights, shape, dtype, run, start, matrices=matrices)


def convolve(
    x: Tensor,
    weights: Tensor,
    shape: Shape,
    dtype: hl.Type,
    *,
    run: int,
    channels: int,
    groups: int,
    taps: Shape,
    strides: Shape,
    dilations: Shape,
) -> Tensor:
    """x has its padding, and its last axis is a row of pixels of `channels`. No panel spans two groups."""
    panel = weights.shape[4] // run

    def start(index: Index, tap: Index) -> Index:
        *rows, column = (i * s + t * d for i, s, t, d in zip(index[1:-1], strides, tap, dilations, strict=True))
        group = index[-1] // panel // (weights.shape[1] // groups) if groups > 1 else 0
        return [index[0], *rows, column * channels + group * (channels // groups)]

    return _dense(x, weights, shape, dtype, run, start, taps=taps)


def depthwise(
    x: Tensor,
    weights: Tensor,
    shape: Shape,
    dtype: hl.Type,
    *,
    taps: Shape,
    strides: Shape,
    dilations: Shape,
    pads: Shape,
) -> Tensor:
    """The weights are one panel. Rows of padding are skipped, and columns of it are zeros."""
    domain, tap = _domain(taps)

    def term(index: Index) -> hl.Expr:
        window = zip(index[1:-1], strides, tap, dilations, pads, strict=True)
        pixel = list(zip((i * s + t * d - pad for i, s, t, d, pad in window), x.shape[1:-1], strict=True))
        *rows_inside, column_inside = ((i >= 0) & (i < size) for i, size in pixel)
        for inside in rows_inside:
            domain.where(inside)
        channel = index[-1] // (shape[-1] // x.shape[-1])
        value = x.at([index[0], *(hl.clamp(i, 0, size - 1) for i, size in pixel), channel])
        weight = weights.at([hl.Expr(0), hl.Expr(0), _offset(tap, taps), hl.Expr(0), index[-1]])
        return hl.cast(dtype, hl.select(column_inside, value, constant(x.dtype, 0))) * hl.cast(dtype, weight)

    return _tensor(ChannelSums(_sum(dtype, shape, term), shape, prod(taps), taps[-1]), x, weights)


def overlap_add(
    parts: Tensor, shape: Shape, *, groups: int, taps: Shape, strides: Shape, dilations: Shape, pads: Shape
) -> Tensor:
    """Ends a transposed convolution. The channels of `parts` are what a pixel gives to each group, tap and filter."""
    steps = [(count - 1) * d // s + 1 for count, s, d in zip(taps, strides, dilations, strict=True)]
    domain, step = _domain(steps)
    filters = shape[-1] // groups

    def term(index: Index) -> hl.Expr:
        pixel: list[hl.Expr] = []
        tap: list[hl.Expr] = []
        for axis, size in enumerate(parts.shape[1:-1]):
            position, stride, dilation = index[axis + 1] + pads[axis], strides[axis], dilations[axis]
            source, distance = position // stride - step[axis], position % stride + step[axis] * stride
            domain.where((source >= 0) & (source < size))
            domain.where((distance % dilation == 0) & (distance // dilation < taps[axis]))
            pixel.append(hl.clamp(source, 0, size - 1))
            tap.append(hl.min(distance // dilation, taps[axis] - 1))
        skipped = index[-1] // filters * (prod(taps) - 1) if groups > 1 else 0
        return parts.at([index[0], *pixel, (skipped + _offset(tap, taps)) * filters + index[-1]])

    return _tensor(ChannelSums(_sum(parts.dtype, shape, term), shape, prod(steps), 1), parts)


def subtract(sums: Tensor, excess: Tensor) -> Tensor:
    return each(lambda total, part: total - part, sums, excess)


def no_terms(shape: Shape, dtype: hl.Type) -> Tensor:
    return Tensor(dtype, shape, lambda _: constant(dtype, 0))


def add_bias(sums: Tensor, bias: Tensor | None, dtype: hl.Type) -> Tensor:
    """Gives the result its type. Integers wrap."""

    def add(total: hl.Expr, *offsets: hl.Expr) -> hl.Expr:
        work = sums.dtype if dtype.is_float() else hl.UInt(dtype.bits())
        if sums.dtype.is_float() and not dtype.is_float():
            total = hl.cast(hl.Int(32), total)
        return hl.cast(dtype, sum((hl.cast(work, offset) for offset in offsets), hl.cast(work, total)))

    return each(add, sums, *([] if bias is None else [bias]), dtype=dtype)
