"""Schedules for OpenCL and CUDA: neighbouring threads take neighbouring elements.

A stage that no other rule covers is a kernel of its own.
"""

from collections.abc import Sequence
from math import prod

import halide as hl
from generators.algorithms.folds import Fold
from generators.algorithms.products import DenseSums, Sums
from generators.tensor import Stage

_THREADS = 128
_TILE = 4
_LEAST_TILES = 2048  # With fewer threads, a device idles.


def _spread(loops: hl.Func | hl.Stage, axes: Sequence[hl.Var]) -> hl.Var:
    """Gives each point of the axes, innermost first, to a thread. Returns the threads' loop."""
    block, thread = hl.Var("block"), hl.Var("thread")
    if not axes:
        loops.gpu_single_thread()
        return hl.Var.outermost()
    # One dimension of blocks, since devices limit the others to 65535.
    point = axes[0]
    for axis in axes[1:]:
        loops.fuse(point, axis, point)
    loops.gpu_tile(point, block, thread, _THREADS, hl.TailStrategy.GuardWithIf).never_partition_all()
    return thread


def _spread_definitions(func: hl.Func) -> None:
    _spread(func, func.args())
    for index in range(func.num_update_definitions()):
        # An axis that an update doesn't take as it comes, as a running sum does, stays a loop within the thread.
        written = map(str, func.update_args(index))
        axes = [axis for axis, place in zip(func.args(), written, strict=True) if place == str(hl.Expr(axis))]
        _spread(func.update(index).reorder(*func.rvars(index), *axes), axes)


def _tile_products(output: Stage, sums: Sums) -> None:
    """Each thread keeps a tile of sums in registers, and applies what follows them as it stores them."""
    side = _TILE if prod(output.shape) >= _LEAST_TILES * _TILE**2 else _TILE // 2
    # Pixels share their weights. Only dense products also have channels that share their inputs.
    wanted = [side if isinstance(sums, DenseSums) else 1, side]
    axes, tiled = output.func.args(), sums.func.args()[: len(wanted)]
    within = [hl.Var(f"within_{axis.name()}") for axis in tiled]
    for axis, inner, most, extent in zip(tiled, within, wanted, reversed(output.shape), strict=False):
        size = min(most, extent)
        output.func.split(axis, axis, inner, size, hl.TailStrategy.ShiftInwards).unroll(inner)
        sums.func.bound_extent(axis, size).unroll(axis).update().unroll(axis)
    for axis in sums.func.args()[len(tiled) :]:
        sums.func.bound_extent(axis, 1)
    thread = _spread(output.func.reorder(*within, *axes), axes)
    sums.func.compute_at(output.func, thread).store_in(hl.MemoryType.Register)
    sums.func.update().reorder(*tiled, *sums.func.rvars()).never_partition_all()


def schedule(output: Stage, stages: Sequence[Stage], target: hl.Target) -> None:
    if stages and isinstance(sums := stages[-1], Sums):
        _tile_products(output, sums)
        stages = stages[:-1]
    elif stages and all(isinstance(stage, Fold) and not stage.shared_axes for stage in stages):
        # Each output has folds of its own, as in pooling.
        thread = _spread(output.func, output.func.args())
        for stage in stages:
            stage.func.compute_at(output.func, thread)
        return
    else:
        _spread_definitions(output.func)
    for stage in stages:
        _spread_definitions(stage.func.compute_root())
