"""How a CPU schedule shares its outer loops among threads."""

import math

import halide as hl


def share_among_threads(func: hl.Func, loops: list[tuple[hl.Var, int]], work: int) -> hl.Var:
    """Takes variables and their extents, inner ones first, and returns what becomes of the innermost."""
    if not loops:
        return hl.Var.outermost()
    tasks = min(work // 2**16, 16)
    while tasks > 1 and len(loops) > 1 and loops[-1][1] < tasks:
        (inner, inner_extent), (outer, outer_extent) = loops[-2:]
        func.fuse(inner, outer, inner)
        loops[-2:] = [(inner, inner_extent * outer_extent)]
    variable, extent = loops[-1]
    if min(tasks, extent) > 1:
        task = hl.Var("task")
        func.split(variable, task, variable, math.ceil(extent / tasks), hl.TailStrategy.GuardWithIf).parallel(task)
    return loops[0][0]
