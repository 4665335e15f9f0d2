"""Sums, products and extremes along axes and over windows, from which all reducing operators are made."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import halide as hl
from generators.tensor import Index, Shape, Stage, Tensor, constant, define, each, read, stages_of, variables

# A row is folded into this many partial results. They fill vectors, and give every target the same order of additions.
PARTS = 16


@dataclass(eq=False)
class Fold(Stage):
    """A stage with the axes of its pipeline's output.

    All outputs along `shared_axes` read the same part of it. Along the others, each reads only its own position.
    """

    shared_axes: Collection[int]
    steps: int  # For each element.


@dataclass(frozen=True)
class Operation:
    identity: Callable[[hl.Type], hl.Expr]
    combine: Callable[[hl.Expr, hl.Expr], hl.Expr]  # The total so far, and one more value.


SUM = Operation(lambda dtype: constant(dtype, 0), lambda total, v: total + v)
PRODUCT = Operation(lambda dtype: constant(dtype, 1), lambda total, v: total * v)
# These two pass over NaN.
MAX = Operation(lambda dtype: dtype.min(), lambda total, v: hl.select(v > total, v, total))
MIN = Operation(lambda dtype: dtype.max(), lambda total, v: hl.select(v < total, v, total))


@dataclass(frozen=True)
class Window:
    """Tap t of result i is the element i * stride + t * dilation - before."""

    results: int
    taps: int
    stride: int = 1
    dilation: int = 1
    before: int = 0


def cast(x: Tensor, dtype: hl.Type) -> Tensor:
    if x.dtype == hl.Float(64) and dtype.bits() == 16:
        x = cast(x, hl.Float(32))  # In one step, it would take a function that not every C library has.
    return each(lambda v: hl.cast(dtype, v), x, dtype=dtype)


def widened(x: Tensor) -> Tensor:
    """The floats of 16 bits are computed in float32."""
    return cast(x, hl.Float(32)) if x.dtype.is_float() and x.dtype.bits() < 32 else x


def replaced(index: Index, positions: Mapping[int, hl.Expr]) -> Index:
    return [positions.get(axis, i) for axis, i in enumerate(index)]


def positions_along(x: Tensor, axis: int) -> Tensor:
    return Tensor(hl.Int(32), x.shape, lambda index: index[axis])


def length(x: Tensor, axes: Collection[int]) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def shared(x: Tensor, axes: Collection[int]) -> Tensor:
    """Has `x` computed once for all the outputs along `axes`."""
    func = define("shared", len(x.shape), lambda index: hl.strict_float(x.at(index)))
    return Tensor(x.dtype, x.shape, lambda index: read(func, index), (*x.stages, Fold(func, x.shape, axes, 1)))


def _accumulate(
    x: Tensor,
    shape: Shape,
    shared_axes: Collection[int],
    extents: Mapping[int, int],
    first: hl.Expr,
    step: Callable[[hl.Expr, Index, dict[int, hl.Expr], hl.RDom], hl.Expr],
) -> Tensor:
    """`step(total, index, counters, domain)` runs for all counters below the `extents` of their axes, in order."""
    inner_first = sorted(extents, reverse=True)
    domain = hl.RDom([(0, extents[axis]) for axis in inner_first], "r")
    counters = {axis: hl.Expr(domain[i]) for i, axis in enumerate(inner_first)}
    func = define("fold", len(shape), lambda _: first)
    index = [hl.Expr(i) for i in variables(len(shape))]
    func[index[::-1]] = hl.strict_float(step(read(func, index), index, counters, domain))
    stage = Fold(func, shape, shared_axes, math.prod(extents.values()))
    return Tensor(first.type(), shape, lambda at: read(func, at), (*stages_of(x), stage))


def iterate(x: Tensor, steps: int, step: Callable[[hl.Expr, Index, hl.Expr], hl.Expr]) -> Tensor:
    """Replaces each element `steps` times by `step(element, index, counter)`."""

    def update(total: hl.Expr, index: Index, counters: dict[int, hl.Expr], _: hl.RDom) -> hl.Expr:
        return step(hl.select(counters[0] == 0, x.at(index), total), index, counters[0])

    return _accumulate(x, x.shape, (), {0: steps}, constant(x.dtype, 0), update)


def _collapsed(x: Tensor, axes: Collection[int]) -> list[int]:
    return [1 if axis in axes else size for axis, size in enumerate(x.shape)]


def fold_in_order(
    x: Tensor, axes: Collection[int], first: hl.Expr, take: Callable[[hl.Expr, Index], hl.Expr]
) -> Tensor:
    """`take(total, index)` runs for the elements along `axes` one by one. Those axes stay, with size 1."""

    def step(total: hl.Expr, index: Index, counters: dict[int, hl.Expr], _: hl.RDom) -> hl.Expr:
        return take(total, replaced(index, counters))

    return _accumulate(x, _collapsed(x, axes), axes, {axis: x.shape[axis] for axis in axes}, first, step)


def _pairwise(values: Sequence[hl.Expr], operation: Operation) -> hl.Expr:
    half = len(values) // 2
    if half == 0:
        return values[0]
    return operation.combine(_pairwise(values[:half], operation), _pairwise(values[half:], operation))


def fold(x: Tensor, axes: Collection[int], operation: Operation) -> Tensor:
    """Combines the elements along `axes`, which stay with size 1."""
    axes = [axis for axis in axes if x.shape[axis] > 1]
    if not axes:
        return x
    identity, row = operation.identity(x.dtype), max(axes)
    if x.shape[row] < PARTS or math.prod(x.shape[row + 1 :]) > 1:
        return fold_in_order(x, axes, identity, lambda total, index: operation.combine(total, x.at(index)))

    def step(total: hl.Expr, index: Index, counters: dict[int, hl.Expr], _: hl.RDom) -> hl.Expr:
        start = counters[row] * PARTS
        if x.shape[row] % PARTS == 0:
            return operation.combine(total, x.at(replaced(index, counters | {row: start + index[row]})))
        # The last block ends with the row, and leaves out what the one before it had.
        position = hl.min(start, x.shape[row] - PARTS) + index[row]
        value = x.at(replaced(index, counters | {row: position}))
        return operation.combine(total, hl.select(position >= start, value, identity))

    def total(index: Index) -> hl.Expr:
        return _pairwise([parts.at(replaced(index, {row: hl.Expr(part)})) for part in range(PARTS)], operation)

    shape = _collapsed(x, axes)
    extents = {axis: x.shape[axis] for axis in axes} | {row: math.ceil(x.shape[row] / PARTS)}
    parts = _accumulate(x, [*shape[:row], PARTS, *shape[row + 1 :]], axes, extents, identity, step)
    return shared(Tensor(x.dtype, shape, total, parts.stages), axes)


def fold_windows(x: Tensor, windows: Mapping[int, Window], operation: Operation) -> Tensor:
    """Combines the taps that lie within `x`. There is a window for each of some axes."""

    def step(total: hl.Expr, index: Index, taps: dict[int, hl.Expr], domain: hl.RDom) -> hl.Expr:
        sources = {}
        for axis, w in windows.items():
            source, last = index[axis] * w.stride + taps[axis] * w.dilation - w.before, x.shape[axis] - 1
            if w.before > 0 or (w.results - 1) * w.stride + (w.taps - 1) * w.dilation > last:
                domain.where((source >= 0) & (source <= last))
                source = hl.clamp(source, 0, last)
            sources[axis] = source
        return operation.combine(total, x.at(replaced(index, sources)))

    shape = [windows[axis].results if axis in windows else size for axis, size in enumerate(x.shape)]
    return _accumulate(x, shape, (), {axis: w.taps for axis, w in windows.items()}, operation.identity(x.dtype), step)


def for_sums(x: Tensor, count: int) -> Tensor:
    """Floats in a type in which the rounding errors of `count` additions stay small."""
    return cast(x, hl.Float(64)) if count > 2**14 else widened(x)


def float_sum(x: Tensor, axes: Collection[int]) -> Tensor:
    return cast(fold(for_sums(x, length(x, axes)), axes, SUM), widened(x).dtype)


def float_mean(x: Tensor, axes: Collection[int]) -> Tensor:
    return each(lambda total: total / constant(total.type(), length(x, axes)), float_sum(x, axes))
