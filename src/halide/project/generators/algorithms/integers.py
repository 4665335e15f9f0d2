"""Integer arithmetic that wraps and divides as Tercel's does. The driver has ruled out what would be an error."""

import operator
from collections.abc import Callable

import halide as hl
from generators.algorithms.fixed_point import unsigned, wrap
from generators.algorithms.folds import iterate
from generators.tensor import Index, Tensor, constant, each

Binary = Callable[[hl.Expr, hl.Expr], hl.Expr]


def limits(dtype: hl.Type) -> tuple[int, int]:
    count = 1 << dtype.bits()
    return (-count // 2, count // 2 - 1) if dtype.is_int() else (0, count - 1)


def _wrapping(function: Binary) -> Binary:
    return lambda a, b: wrap(a.type(), function(unsigned(a), unsigned(b)))


_add, _subtract, _multiply = map(_wrapping, (operator.add, operator.sub, operator.mul))


def _negate(x: hl.Expr) -> hl.Expr:
    return _subtract(constant(x.type(), 0), x)


def _magnitude(x: hl.Expr) -> hl.Expr:
    return hl.abs(x) if x.type().is_int() else x


def _quotient(a: hl.Expr, b: hl.Expr) -> hl.Expr:
    """Towards zero. Halide's own rounds so that the remainder is never negative."""
    size = wrap(a.type(), _magnitude(a) / _magnitude(b))
    return hl.select((a < 0) != (b < 0), _negate(size), size)


def _remainder(a: hl.Expr, b: hl.Expr) -> hl.Expr:
    return _subtract(a, _multiply(_quotient(a, b), b))


def _floor_quotient(a: hl.Expr, b: hl.Expr) -> hl.Expr:
    rest = _remainder(a, b)
    return _subtract(_quotient(a, b), hl.cast(a.type(), (rest != 0) & ((rest < 0) != (b < 0))))


def _shift_left(a: hl.Expr, distance: hl.Expr) -> hl.Expr:
    last = a.type().bits() - 1
    return hl.select(
        distance > last, constant(a.type(), 0), wrap(a.type(), unsigned(a) << hl.min(unsigned(distance), last))
    )


def _shift_right(a: hl.Expr, distance: hl.Expr) -> hl.Expr:
    last = a.type().bits() - 1
    shifted = a >> hl.min(unsigned(distance), last)
    return hl.select(distance > last, shifted >> 1, shifted)


def power(base: Tensor, exponent: Tensor) -> Tensor:
    bits = base.dtype.bits()

    def square(total: hl.Expr, index: Index, counter: hl.Expr) -> hl.Expr:
        n = _magnitude(exponent.broadcast_at(index))
        has_bit = (n >> hl.cast(n.type(), bits - 1 - counter)) & 1 != 0
        return _multiply(_multiply(total, total), hl.select(has_bit, base.broadcast_at(index), constant(base.dtype, 1)))

    product = iterate(each(lambda *_: constant(base.dtype, 1), base, exponent), bits, square)
    zero = constant(base.dtype, 0)
    return each(lambda y, x, n: hl.select((n < 0) & (_magnitude(x) != 1), zero, y), product, base, exponent)


UNARY: dict[str, Callable[[hl.Expr], hl.Expr]] = {
    "abs": lambda x: wrap(x.type(), _magnitude(x)),
    "neg": _negate,
    "sign": lambda x: _subtract(hl.cast(x.type(), x > 0), hl.cast(x.type(), x < 0)),
    "not": lambda x: hl.logical_not(x) if x.type().is_bool() else ~x,
}
BINARY: dict[str, Binary] = {
    "add": _add,
    "sub": _subtract,
    "mul": _multiply,
    "div": _quotient,
    "floor_div": _floor_quotient,
    "mod": _remainder,
    "floor_mod": lambda a, b: _subtract(a, _multiply(_floor_quotient(a, b), b)),
    "max": hl.max,
    "min": hl.min,
    "prelu": lambda a, b: hl.select(a < 0, _multiply(a, b), a),
    "shift_left": _shift_left,
    "shift_right": _shift_right,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
