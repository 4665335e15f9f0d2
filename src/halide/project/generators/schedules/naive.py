"""Every stage on its own, with `compute_root` and nothing else. It is there to measure the other schedules by."""

from collections.abc import Sequence

import halide as hl
from generators.tensor import Stage


def schedule(output: Stage, stages: Sequence[Stage], target: hl.Target) -> None:
    for stage in stages:
        stage.func.compute_root()
