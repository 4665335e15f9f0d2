"""Operators that rearrange elements."""

from collections.abc import Sequence
from typing import Literal

import halide as hl
from generators.tensor import Index, Shape, Tensor, stages_of


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    def at(index: Index) -> hl.Expr:
        return x.at([index[order.index(axis)] for axis in range(len(order))])

    return Tensor(x.dtype, [x.shape[axis] for axis in order], at, x.stages)


def section(x: Tensor, starts: Shape, steps: Shape, shape: Shape) -> Tensor:
    def at(index: Index) -> hl.Expr:
        return x.at([start + i * step for i, start, step in zip(index, starts, steps, strict=True)])

    return Tensor(x.dtype, shape, at, x.stages)


def broadcast(x: Tensor, shape: Shape) -> Tensor:
    return Tensor(x.dtype, shape, x.broadcast_at, x.stages)


def fill(element: Tensor, shape: Shape) -> Tensor:
    return Tensor(element.dtype, shape, lambda _: element.at([hl.Expr(0)] * len(element.shape)))


def pad(x: Tensor, before: Shape, shape: Shape, element: Tensor) -> Tensor:
    """Places x within a tensor of `shape` that is full of one element."""

    def at(index: Index) -> hl.Expr:
        inside, source = hl.cast(hl.Bool(), 1), list(index)
        for axis, size in enumerate(x.shape):
            if before[axis] != 0 or shape[axis] > size:
                i = index[axis] - before[axis]
                inside &= (i >= 0) & (i < size)
                source[axis] = hl.clamp(hl.likely(i) if axis == len(shape) - 1 else i, 0, size - 1)
        return hl.select(inside, x.at(source), fill(element, shape).at(index))

    return Tensor(x.dtype, shape, at, x.stages)


def extend(x: Tensor, before: Shape, shape: Shape, mode: Literal["edge", "reflect", "symmetric", "wrap"]) -> Tensor:
    """Pads x with its own elements. A negative amount crops before anything is added."""

    def source(i: hl.Expr, axis: int) -> hl.Expr:
        cropped = max(-before[axis], 0)
        size = min(x.shape[axis], shape[axis] - before[axis]) - cropped
        if size == shape[axis]:
            return i + cropped
        i -= max(before[axis], 0)
        if mode == "edge" or size == 1:
            return hl.clamp(i, 0, size - 1) + cropped
        if mode == "wrap":
            return i % size + cropped
        period, last = (2 * size - 2, 2 * size - 2) if mode == "reflect" else (2 * size, 2 * size - 1)
        return hl.clamp(hl.min(i % period, last - i % period), 0, size - 1) + cropped

    return Tensor(x.dtype, shape, lambda index: x.at([source(i, axis) for axis, i in enumerate(index)]), x.stages)


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    def at(index: Index) -> hl.Expr:
        start, value = 0, None
        for part in parts:
            own = part.at([*index[:axis], hl.clamp(index[axis] - start, 0, part.shape[axis] - 1), *index[axis + 1 :]])
            value = own if value is None else hl.select(index[axis] >= start, own, value)
            start += part.shape[axis]
        return value

    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return Tensor(parts[0].dtype, shape, at, stages_of(*parts))


def _from_the_front(index: hl.Expr, size: int) -> hl.Expr:
    """The driver has checked the range. The clamp only tells Halide."""
    i = hl.i32(index)
    return hl.clamp(hl.select(i < 0, i + size, i), 0, size - 1)


def gather(x: Tensor, indices: Tensor, axis: int, batch_axes: int) -> Tensor:
    end = axis + len(indices.shape) - batch_axes

    def at(index: Index) -> hl.Expr:
        picked = _from_the_front(indices.at([*index[:batch_axes], *index[axis:end]]), x.shape[axis])
        return x.at([*index[:axis], picked, *index[end:]])

    return Tensor(x.dtype, [*x.shape[:axis], *indices.shape[batch_axes:], *x.shape[axis + 1 :]], at, x.stages)


def gather_nd(x: Tensor, indices: Tensor, batch_axes: int) -> Tensor:
    *picks, depth = indices.shape

    def at(index: Index) -> hl.Expr:
        row = (indices.at([*index[: len(picks)], hl.Expr(i)]) for i in range(depth))
        return x.at([*index[:batch_axes], *map(_from_the_front, row, x.shape[batch_axes:]), *index[len(picks) :]])

    return Tensor(x.dtype, [*picks, *x.shape[batch_axes + depth :]], at, x.stages)
