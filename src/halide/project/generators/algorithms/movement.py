"""Operators that rearrange elements."""

from collections.abc import Sequence

import halide as hl

from generators.tensor import Index, Tensor


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    def at(index: Index) -> hl.Expr:
        return x.at([index[order.index(axis)] for axis in range(len(order))])

    return Tensor(x.dtype, [x.shape[axis] for axis in order], at, x.stages)
