"""Sums of products on CPUs. A tile of them stays in registers, and what follows them is applied as it is stored."""

from collections.abc import Sequence
from math import prod

import halide as hl
from generators.algorithms.products import ChannelSums, DenseSums, Sums
from generators.tensor import Stage

Loop = tuple[hl.Var, int]  # With its extent.

_TASKS = 16
_LEAST_PARALLEL_TERMS = 1 << 19
_CACHED_BYTES = 1 << 17
_SUMS_IN_FLIGHT = 8  # Fewer leave the multipliers waiting for their own results.


def schedule(output: Stage, sums: Sums, target: hl.Target) -> None:
    lanes = target.natural_vector_size(sums.func.type())
    is_wide = target.arch == hl.TargetArch.ARM or target.natural_vector_size(hl.Int(8)) == 64
    registers = 32 if is_wide and target.bits == 64 else 16
    if isinstance(sums, DenseSums):
        _dense(output, sums, lanes, registers)
    elif isinstance(sums, ChannelSums):
        _channelwise(output, sums, lanes, registers)


def _count(size: int, step: int) -> int:
    return -(-size // step)


def _pixel_tile(width: int, height: int, vectors: int, registers: int) -> tuple[int, int]:
    """The columns and rows that take the fewest multiplications and loads to cover an image."""
    most = max(1, min((registers - vectors - 2) // vectors, 14))

    def cost(tile: tuple[int, int]) -> float:
        pixels = prod(tile)
        step = max(pixels * vectors, _SUMS_IN_FLIGHT) + (pixels + vectors + 4) / 4
        return _count(width, tile[0]) * _count(height, tile[1]) * step

    tiles = [(x, y) for y in range(1, min(height, most) + 1) for x in range(1, min(width, most // y) + 1)]
    return min(tiles, key=cost)


def _tile(output: Stage, sums: Sums, sizes: Sequence[int], tail: hl.TailStrategy) -> tuple[list[hl.Var], list[Loop]]:
    """Splits the innermost axes. Returns the variables within a tile and the loops around it, innermost first."""
    inner, outer = [], []
    for axis, (variable, extent) in enumerate(zip(output.func.args(), reversed(output.shape), strict=True)):
        size = sizes[axis] if axis < len(sizes) else 1
        if axis < len(sizes):
            inner.append(hl.Var(f"within_{variable.name()}"))
            strategy = tail if axis == 0 else hl.TailStrategy.ShiftInwards
            output.func.split(variable, variable, inner[-1], min(size, extent), strategy)
            sums.func.bound_extent(variable, size)
        outer.append((variable, _count(extent, size)))
    return inner, outer


def _nest(output: Stage, sums: Sums, inner: list[hl.Var], outer: list[Loop]) -> None:
    """Orders the loops. The sums are computed in the innermost one around a tile, and threads share the outermost."""
    func = output.func
    func.reorder(*inner, *(variable for variable, _ in outer))
    level = outer[0][0]
    if prod(extent for _, extent in outer) > 1 and prod(output.shape) * sums.terms >= _LEAST_PARALLEL_TERMS:
        shared, extent = outer.pop()
        while outer and extent < _TASKS // 2:
            variable, size = outer.pop()
            func.fuse(variable, shared, variable)
            shared, extent = variable, extent * size
        task = hl.Var("task")
        func.split(shared, task, shared, max(1, extent // _TASKS), hl.TailStrategy.GuardWithIf).parallel(task)
    func.never_partition_all()
    sums.func.compute_at(func, level).store_in(hl.MemoryType.Stack)


def _vectorize_channels(output: Stage, channel: hl.Var, count: int, lanes: int) -> None:
    """LLVM takes vectors apart lane by lane unless their length is a power of two."""
    longest = 1 << (count.bit_length() - 1)
    width = longest if longest == count else min(longest, lanes)
    lane = hl.Var("lane")
    output.func.split(channel, channel, lane, width, hl.TailStrategy.ShiftInwards).vectorize(lane).unroll(channel)


def _unroll_tile(sums: Sums, sizes: Sequence[int], lanes: int) -> list[hl.Var]:
    """Has each step of the reduction update the whole tile."""
    channel, *pixels = sums.func.args()[: len(sizes)]
    lane = hl.Var("lane")
    lanes = lanes if sizes[0] % lanes == 0 else sizes[0]
    for stage in (sums.func, sums.func.update()):
        stage.split(channel, channel, lane, lanes, hl.TailStrategy.RoundUp).vectorize(lane).never_partition_all()
        for variable in (channel, *pixels):
            stage.unroll(variable)
    return [lane, channel, *pixels]


def _dense(output: Stage, sums: DenseSums, lanes: int, registers: int) -> None:
    height = sums.shape[-3] if sums.pixel_axes > 1 else 1
    columns, rows = _pixel_tile(sums.shape[-2], height, _count(sums.panel, lanes), registers)
    sizes = [sums.panel, columns, rows] if rows > 1 else [sums.panel, columns]
    inner, outer = _tile(output, sums, sizes, hl.TailStrategy.Predicate)
    # The operand of the inner loops is read again and again, so it should be the one that stays in the cache.
    if sums.weight_bytes > max(sums.input_bytes, _CACHED_BYTES):
        outer.insert(sums.pixel_axes, outer.pop(0))
    _nest(output, sums, inner, outer)
    _vectorize_channels(output, inner[0], min(sums.panel, sums.shape[-1]), lanes)

    update = sums.func.update()
    run, *reduction = sums.func.rvars()
    update.reorder(run, *_unroll_tile(sums, sizes, lanes), *reduction)
    if sums.run > 1:
        update.atomic().vectorize(run)


def _channelwise(output: Stage, sums: ChannelSums, lanes: int, registers: int) -> None:
    columns = 1
    if sums.overlapping_taps > 1:
        width, most = sums.shape[-2], registers // 4
        columns = min(range(1, min(width, most) + 1), key=lambda size: _count(width, size) * (size + 2))
    sizes = [min(lanes, sums.shape[-1]), columns]
    inner, outer = _tile(output, sums, sizes, hl.TailStrategy.ShiftInwards)
    _nest(output, sums, inner, outer)
    _vectorize_channels(output, inner[0], sizes[0], lanes)

    update, taps = sums.func.update(), sums.func.rvars()
    update.reorder(*_unroll_tile(sums, sizes, lanes), *taps)
    if 1 < sums.overlapping_taps <= 7:
        update.unroll(taps[0])
