"""Schedules for OpenCL and CUDA: a kernel for each stage, whose neighbouring threads take neighbouring elements."""

from collections.abc import Sequence

import halide as hl

from generators.tensor import Stage

_THREADS = 128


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
    loops.gpu_tile(point, block, thread, _THREADS, hl.TailStrategy.GuardWithIf)
    return thread


def _spread_definitions(func: hl.Func) -> None:
    _spread(func, func.args())
    for index in range(func.num_update_definitions()):
        # An axis that an update doesn't take as it comes, as a running sum does, stays a loop within the thread.
        written = map(str, func.update_args(index))
        axes = [axis for axis, place in zip(func.args(), written, strict=True) if place == str(hl.Expr(axis))]
        _spread(func.update(index).reorder(*func.rvars(index), *axes), axes)


def schedule(output: Stage, stages: Sequence[Stage], target: hl.Target) -> None:
    _spread_definitions(output.func)
    for stage in stages:
        _spread_definitions(stage.func.compute_root())
