"""Schedules for CPUs, by rule from the shapes and the target's vector width."""

from collections.abc import Sequence

import halide as hl

from generators.algorithms.folds import Fold
from generators.algorithms.products import Sums
from generators.schedules import cpu_products, cpu_reductions
from generators.tensor import Stage


def schedule(output: Stage, stages: Sequence[Stage], target: hl.Target) -> None:
    if len(stages) == 1 and isinstance(stages[0], Sums):
        cpu_products.schedule(output, stages[0], target)
        return
    if folds := [stage for stage in stages if isinstance(stage, Fold)]:
        cpu_reductions.schedule(output, folds, target)
        return
    for stage in stages:
        stage.func.compute_root()
    lanes = target.natural_vector_size(hl.Float(32))
    if output.shape and output.shape[-1] >= lanes:
        output.func.vectorize(output.func.args()[0], lanes)
