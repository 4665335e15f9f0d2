"""Schedules for CPUs, by rule from the shapes and the target's vector width."""

import math
from collections.abc import Sequence

import halide as hl
from generators.algorithms.folds import Fold
from generators.algorithms.products import Sums
from generators.schedules import cpu_products, cpu_reductions
from generators.schedules.threads import share_among_threads
from generators.tensor import Stage

_MOST_INTERLEAVED = 4


def schedule(output: Stage, stages: Sequence[Stage], target: hl.Target) -> None:
    if len(stages) == 1 and isinstance(stages[0], Sums):
        cpu_products.schedule(output, stages[0], target)
        return
    if folds := [stage for stage in stages if isinstance(stage, Fold)]:
        cpu_reductions.schedule(output, folds, target)
        return
    for stage in stages:
        _pointwise(stage, target)
        stage.func.compute_root()
    _pointwise(output, target)


def _pointwise(stage: Stage, target: hl.Target) -> None:
    """Vectors lie along the innermost axis. If that is short, they lie along the next one and are interleaved."""
    func = stage.func
    loops = [(variable, size) for variable, size in zip(func.args(), reversed(stage.shape), strict=True) if size > 1]
    if not loops:
        return
    interleaved = [loops.pop(0)[0]] if len(loops) > 1 and loops[0][1] <= _MOST_INTERLEAVED < loops[1][1] else []
    variable, size = loops[0]
    lanes = min(target.natural_vector_size(hl.UInt(max(func.type().bits(), 16))), 1 << (size.bit_length() - 1))
    lane = hl.Var("lane")
    func.split(variable, variable, lane, lanes, hl.TailStrategy.ShiftInwards).vectorize(lane)
    for short in interleaved:
        func.reorder(lane, short, variable).unroll(short)
    loops[0] = variable, math.ceil(size / lanes)
    share_among_threads(func, loops, math.prod(stage.shape))
