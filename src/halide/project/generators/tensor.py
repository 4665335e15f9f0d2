"""Tensors as functions of their index. Operators compose them, and so fuse without any storage between them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import halide as hl

# Outermost axis first, as in NumPy. Halide's own order is the reverse.
Index = Sequence[hl.Expr]
Shape = Sequence[int]


@dataclass(eq=False)
class Stage:
    """A Func that a schedule has to place, such as a sum. Subclasses tell it what else it needs to know."""

    func: hl.Func
    shape: Shape


@dataclass(frozen=True, eq=False)
class Tensor:
    dtype: hl.Type
    shape: Shape
    at: Callable[[Index], hl.Expr]
    # All that `at` depends on, producers first.
    stages: tuple[Stage, ...] = ()

    def broadcast_at(self, index: Index) -> hl.Expr:
        own = index[len(index) - len(self.shape) :]
        return self.at([hl.Expr(0) if size == 1 else i for size, i in zip(self.shape, own, strict=True)])


def stages_of(*tensors: Tensor | None) -> tuple[Stage, ...]:
    return tuple(dict.fromkeys(stage for tensor in tensors if tensor is not None for stage in tensor.stages))


def variables(rank: int) -> list[hl.Var]:
    """An index for a definition. The innermost is always called i0, so equal axes of two Funcs have one name."""
    return [hl.Var(f"i{axis}") for axis in reversed(range(rank))]


def read(func: hl.Func, index: Index) -> hl.Expr:
    return hl.Expr(func[list(reversed(index))])


def define(name: str, rank: int, value: Callable[[Index], hl.Expr]) -> hl.Func:
    # Halide would take its own calls of `abs`, `round` and the like for calls of a Func with just that name.
    func, index = hl.Func(f"{name}_of"), variables(rank)
    func[list(reversed(index))] = value([hl.Expr(i) for i in index])
    return func


def constant(dtype: hl.Type, value: float) -> hl.Expr:
    """Python's numbers would pass through int32 or float32."""
    if dtype.is_float():
        return hl.cast(dtype, hl.f64(value))
    return hl.cast(dtype, hl.i64(int(value)) if value < 2**63 else hl.u64(int(value)))


def each(function: Callable[..., hl.Expr], *operands: Tensor, dtype: hl.Type | None = None) -> Tensor:
    """Applies a function to the broadcast operands. The result has the first one's type by default."""
    rank = max(len(x.shape) for x in operands)
    padded = [[1] * (rank - len(x.shape)) + list(x.shape) for x in operands]
    return Tensor(
        operands[0].dtype if dtype is None else dtype,
        [max(sizes) for sizes in zip(*padded, strict=True)],
        lambda index: function(*(x.broadcast_at(index) for x in operands)),
        stages_of(*operands),
    )


def named(name: str, x: Tensor) -> Tensor:
    """The same values as an inline Func. Halide would take exponential time over deeply nested expressions."""
    func = define(name, len(x.shape), lambda index: hl.strict_float(x.at(index)))
    return Tensor(x.dtype, x.shape, lambda index: read(func, index), x.stages)
