"""Schedules for pipelines of folds. The output is computed piece by piece, each right after the folds that it reads.

Vectors lie along a row where the folds have one of their own. Otherwise they lie across the folds, which then run side
by side in registers.
"""

import math
from collections.abc import Sequence

import halide as hl
from generators.algorithms.folds import Fold
from generators.schedules.threads import share_among_threads
from generators.tensor import Stage, variables

_MOST_VECTORS = 4  # Side by side. They hide the latency of a step, and share its index arithmetic.
_MOST_INTERLEAVED = 4


def _tile_width(size: int, lanes: int, most_vectors: int) -> int:
    """Tiles are as equal as can be, since the last one overlaps its neighbour."""
    if size < lanes:
        return size
    vectors = math.ceil(size / lanes)
    return lanes * min(math.ceil(vectors / math.ceil(vectors / most_vectors)), size // lanes)


def _vectorize(fold: Fold, variable: hl.Var, width: int) -> None:
    fold.func.vectorize(variable, width)
    if fold.func.has_update_definition():
        fold.func.update().vectorize(variable, width, hl.TailStrategy.GuardWithIf)


def schedule(output: Stage, folds: Sequence[Fold], target: hl.Target) -> None:
    func, index, extents = output.func, variables(len(output.shape)), list(output.shape)
    shared = {axis for fold in folds for axis in fold.shared_axes}
    rows = [axis for fold in folds for axis in fold.shared_axes if fold.shape[axis] > 1]
    # Inner loops come first.
    axes = list(reversed(range(len(extents))))
    inner, outer = [axis for axis in axes if axis in shared], [axis for axis in axes if axis not in shared]
    vector_axis = next((axis for axis in rows or outer if extents[axis] > 1), None)
    lanes = target.natural_vector_size(folds[0].func.type())

    loops = [index[axis] for axis in inner + outer]
    width = 1
    if vector_axis is not None:
        width = _tile_width(extents[vector_axis], lanes, _MOST_VECTORS if len(folds) == 1 and not rows else 1)
        extents[vector_axis] = math.ceil(extents[vector_axis] / width)
        lane = hl.Var("lane")
        func.split(index[vector_axis], index[vector_axis], lane, width).vectorize(lane)
        loops.insert(0, lane)
    func.reorder(*loops).never_partition_all()
    if not rows and inner and inner[0] == axes[0] and extents[-1] <= _MOST_INTERLEAVED:
        func.unroll(index[-1])

    work = sum(math.prod(fold.shape) * fold.steps for fold in folds)
    piece = share_among_threads(func, [(index[axis], extents[axis]) for axis in outer], work)
    for fold in folds:
        fold.func.compute_at(func, piece).store_in(hl.MemoryType.Stack)
        if rows and fold.shape[rows[0]] > 1:
            _vectorize(fold, index[rows[0]], min(fold.shape[rows[0]], max(lanes, 16)))
        elif not rows and vector_axis is not None:
            _vectorize(fold, index[vector_axis], width)
