"""Operators on each element alone, under the names that `tercel inspect` gives them."""

import math
import operator
from collections.abc import Callable

import halide as hl
from generators.algorithms import elementary, integers
from generators.algorithms.elementary import copy_sign, like
from generators.algorithms.fixed_point import unsigned, wrap
from generators.algorithms.folds import cast, iterate, widened
from generators.element_types import boolean, float32, float64, int64, uint32, uint64
from generators.tensor import Index, Tensor, constant, each, named

Unary = Callable[[hl.Expr], hl.Expr]
Binary = Callable[[hl.Expr, hl.Expr], hl.Expr]


def _at_most(a: hl.Expr, b: hl.Expr) -> hl.Expr:
    """Halide's own <= is true of NaN, even under strict_float."""
    return (a < b) | (a == b)


def _gelu(x: hl.Expr) -> hl.Expr:
    tail = elementary.normal_tail(hl.abs(x))
    return x * hl.select(x < 0, tail, 1 - tail)


def _gelu_tanh(x: hl.Expr) -> hl.Expr:
    return x * elementary.sigmoid(like(x, 2 * math.sqrt(2 / math.pi)) * (x + like(x, 0.044715) * x * x * x))


def _softplus(x: hl.Expr) -> hl.Expr:
    return elementary.clamp(x, 0, math.inf) + elementary.log1p_small(elementary.exp_nonpositive(-hl.abs(x)))


def _float_function(name: str, alpha: float, beta: float) -> Unary:
    own: dict[str, Unary] = {
        "neg": lambda x: x * -1,
        "sign": lambda x: hl.select(x > 0, like(x, 1), x < 0, like(x, -1), x),
        "reciprocal": lambda x: 1 / x,
        "rsqrt": lambda x: 1 / hl.sqrt(x),
        "exp": elementary.exp,
        "log": elementary.log,
        "erf": elementary.erf,
        "tanh": elementary.tanh,
        "sigmoid": elementary.sigmoid,
        "silu": lambda x: x * elementary.sigmoid(x),
        "softplus": _softplus,
        "gelu": _gelu,
        "gelu_tanh": _gelu_tanh,
        "elu": lambda x: hl.select(x < 0, like(x, alpha) * elementary.expm1_nonpositive(-hl.abs(x)), x),
        "leaky_relu": lambda x: hl.select(x < 0, like(x, alpha) * x, x),
        "hard_sigmoid": lambda x: elementary.clamp(like(x, alpha) * x + like(x, beta), 0, 1),
        "hard_swish": lambda x: x * elementary.clamp(x * like(x, 1 / 6) + like(x, 0.5), 0, 1),
    }
    # The rest are exact, or the C library's.
    return own[name] if name in own else getattr(hl, name)


def unary(name: str, x: Tensor, alpha: float = 0, beta: float = 0) -> Tensor:
    if x.dtype.is_float():
        return named(name, cast(each(_float_function(name, alpha, beta), widened(x)), x.dtype))
    return each(integers.UNARY[name], x)


def clamp(x: Tensor, low: float, high: float) -> Tensor:
    if x.dtype.is_float():
        return named("clamp", cast(each(lambda v: elementary.clamp(v, low, high), widened(x)), x.dtype))
    least, most = integers.limits(x.dtype)
    first, last = (constant(x.dtype, int(min(max(bound, least), most))) for bound in (low, high))
    return each(lambda v: hl.min(hl.max(v, first), last), x)


def _remainder(a: Tensor, b: Tensor) -> Tensor:
    """C's fmod, which is exact. This is long division, from the greatest multiple of the divisor that can fit."""
    steps, bias, fraction_bits = (277, 127, 23) if a.dtype == float32 else (2098, 1023, 52)

    def power_of_two(n: hl.Expr) -> hl.Expr:
        return hl.reinterpret(a.dtype, hl.cast(hl.UInt(a.dtype.bits()), n + bias) << fraction_bits)

    def subtract(rest: hl.Expr, index: Index, counter: hl.Expr) -> hl.Expr:
        n = steps - 1 - counter
        multiple = hl.abs(b.broadcast_at(index)) * power_of_two(n / 3) * power_of_two((n + 1) / 3)
        multiple *= power_of_two((n + 2) / 3)
        return hl.select(rest >= multiple, rest - multiple, rest)

    def finish(rest: hl.Expr, u: hl.Expr, v: hl.Expr) -> hl.Expr:
        return hl.select((hl.abs(v) > 0) & (hl.abs(u) < like(u, math.inf)), copy_sign(rest, u), like(u, math.nan))

    return each(finish, iterate(each(lambda u, _: hl.abs(u), a, b), steps, subtract), a, b)


def _with_sign_of_divisor(rest: hl.Expr, b: hl.Expr) -> hl.Expr:
    return hl.select(rest == 0, copy_sign(rest, b), (rest < 0) != (b < 0), rest + b, rest)


_COMPARISONS: dict[str, Binary] = {"equal": operator.eq, "less": operator.lt, "less_equal": _at_most}
_FLOAT_BINARY: dict[str, Binary] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "floor_div": lambda a, b: hl.floor(a / b),
    # In float32, Halide would approximate it.
    "pow": lambda a, b: hl.cast(a.type(), hl.pow(hl.f64(a), hl.f64(b))),
    "atan2": hl.atan2,
    "max": lambda a, b: hl.select((a < b) | hl.is_nan(b), b, a),
    "min": lambda a, b: hl.select((b < a) | hl.is_nan(b), b, a),
    "prelu": lambda a, b: hl.select(a < 0, a * b, a),
}


def binary(name: str, a: Tensor, b: Tensor) -> Tensor:
    dtype = a.dtype
    a, b = (cast(x, hl.UInt(8)) if dtype == boolean else widened(x) for x in (a, b))
    if name in _COMPARISONS:
        return each(_COMPARISONS[name], a, b, dtype=boolean)
    if not dtype.is_float():
        result = integers.power(a, b) if name == "pow" else each(integers.BINARY[name], a, b)
    elif name == "mod":
        result = _remainder(a, b)
    elif name == "floor_mod":
        result = each(_with_sign_of_divisor, _remainder(a, b), b)
    else:
        result = each(_FLOAT_BINARY[name], a, b)
    return named(name, cast(result, dtype))


def select(condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    return each(hl.select, condition, if_true, if_false, dtype=if_true.dtype)


def _truncate(x: hl.Expr, dtype: hl.Type) -> hl.Expr:
    """Saturates, and NaN gives 0."""
    low, high = integers.limits(dtype)
    inside = hl.cast(dtype, hl.select((x > like(x, low)) & (x < like(x, high)), x, like(x, 0)))
    return hl.select(
        _at_most(x, like(x, low)), constant(dtype, low), _at_most(like(x, high), x), constant(dtype, high), inside
    )


def _round_to_odd(x: hl.Expr) -> hl.Expr:
    """A float32 that rounds to 16 bits as the float64 itself would."""
    nearest = hl.f32(x)
    bits = hl.reinterpret(uint32, nearest) - hl.u32(hl.abs(hl.f64(nearest)) > hl.abs(x))
    return hl.select(hl.f64(nearest) == x, nearest, hl.reinterpret(float32, bits | 1))


def convert(x: Tensor, dtype: hl.Type) -> Tensor:
    def one(v: hl.Expr) -> hl.Expr:
        if dtype == boolean:
            return v if v.type() == boolean else v != like(v, 0)
        if not dtype.is_float():
            return _truncate(v, dtype) if v.type().is_float() else wrap(dtype, v)
        if dtype.bits() == 16 and v.type() != float32:
            v = _round_to_odd(hl.cast(float64, v)) if v.type().bits() > 16 else hl.f32(v)
        return hl.cast(dtype, v)

    return named("convert", each(one, widened(x), dtype=dtype))


def count(start: Tensor, step: Tensor, length: int) -> Tensor:
    def at(index: Index) -> hl.Expr:
        first, distance = (widened(x).at([hl.Expr(0)] * len(x.shape)) for x in (start, step))
        if start.dtype.is_float():
            return hl.cast(start.dtype, first + hl.cast(first.type(), index[0]) * distance)
        return wrap(start.dtype, unsigned(hl.cast(int64, first)) + hl.cast(uint64, index[0]) * hl.u64(distance))

    return Tensor(start.dtype, [length], at)
