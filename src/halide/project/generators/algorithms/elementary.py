"""Elementary functions, within a few ulp in float32. NaN gives NaN, and infinities give the limits.

Halide's own either call the C library for each element or mistreat extremes, so only float64 uses them. The
polynomials are minimax fits.
"""

import math

import halide as hl
from generators.element_types import float32, float64, int32, uint32
from generators.tensor import constant

_MANTISSA_BITS = 23
# ln 2 in two parts. The first is so short that its product with an exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH


def like(x: hl.Expr, value: float) -> hl.Expr:
    return constant(x.type(), value)


def clamp(x: hl.Expr, low: float, high: float) -> hl.Expr:
    """NaN stays NaN."""
    x = hl.select(x < like(x, low), like(x, low), x) if low > -math.inf else x
    return hl.strict_float(hl.select(x > like(x, high), like(x, high), x) if high < math.inf else x)


def copy_sign(magnitude: hl.Expr, sign: hl.Expr) -> hl.Expr:
    bits = hl.UInt(sign.type().bits())
    sign_bit = constant(bits, 1 << (bits.bits() - 1))
    rest = hl.reinterpret(bits, magnitude) & ~sign_bit
    return hl.reinterpret(sign.type(), rest | (hl.reinterpret(bits, sign) & sign_bit))


def _polynomial(x: hl.Expr, *coefficients: float) -> hl.Expr:
    """c0 + c1 * x + c2 * x^2 + ..."""
    y = like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        y = y * x + like(x, coefficient)
    return y


def _power_of_two(n: hl.Expr) -> hl.Expr:
    return hl.reinterpret(float32, hl.u32(n + 127) << _MANTISSA_BITS)


def _reduce(x: hl.Expr) -> tuple[hl.Expr, hl.Expr]:
    """An integer n and a small f with exp(x) = 2^n * (1 + f)."""
    # Adding this leaves the nearest integer in the lowest bits.
    shifter = like(x, 1.5 * 2**_MANTISSA_BITS)
    shifted = x * like(x, math.log2(math.e)) + shifter
    n = shifted - shifter
    r = x - n * like(x, _LN2_HIGH) - n * like(x, _LN2_LOW)
    fraction = r * r * _polynomial(r, 0.5, 0.16666545, 0.041666403, 0.008366397, 0.0013940649) + r
    return hl.reinterpret(int32, hl.reinterpret(uint32, shifted) - hl.reinterpret(uint32, shifter)), fraction


def exp(x: hl.Expr) -> hl.Expr:
    if x.type() == float64:
        return hl.exp(x)
    n, fraction = _reduce(clamp(x, -105, 89))
    # 2^n itself may not be a normal float, but its two halves are.
    return hl.strict_float((fraction + 1) * _power_of_two(n >> 1) * _power_of_two(n - (n >> 1)))


def exp_nonpositive(x: hl.Expr) -> hl.Expr:
    """Faster, for x <= 0. Gives zero in place of subnormal numbers, which would slow down whatever reads them."""
    if x.type() == float64:
        return hl.exp(x)
    n, fraction = _reduce(x)
    return hl.strict_float(hl.select(x < like(x, -87.33), 0.0, (fraction + 1) * _power_of_two(n)))


def expm1_nonpositive(x: hl.Expr) -> hl.Expr:
    """exp(x) - 1 for x <= 0."""
    if x.type() == float64:
        return hl.strict_float(2 * hl.tanh(x / 2) / (1 - hl.tanh(x / 2)))
    n, fraction = _reduce(clamp(x, -20, math.inf))
    return hl.strict_float(fraction * _power_of_two(n) + (_power_of_two(n) - 1))


def log1p_small(x: hl.Expr) -> hl.Expr:
    """log(1 + x) for x in [-1/2, 1], as 2 atanh(s). As 2 s = x - s x, the rounding of s only touches a correction."""
    s = x / (x + 2)
    if x.type() == float64:
        return hl.strict_float(2 * hl.atanh(s))
    return hl.strict_float(s * (s * s * _polynomial(s * s, 0.6666641, 0.40021735, 0.2799863, 0.280267) - x) + x)


def log(x: hl.Expr) -> hl.Expr:
    if x.type() == float64:
        return hl.log(x)
    is_subnormal = x < like(x, 2**-126)
    bits = hl.reinterpret(uint32, hl.select(is_subnormal, x * 2**_MANTISSA_BITS, x))
    # x = 2^n * m, with m in [2/3, 4/3).
    exponent = hl.reinterpret(int32, bits - hl.reinterpret(uint32, like(x, 2 / 3))) >> _MANTISSA_BITS
    m = hl.reinterpret(float32, bits - (hl.u32(exponent) << _MANTISSA_BITS))
    n = hl.f32(exponent - hl.select(is_subnormal, _MANTISSA_BITS, 0))
    y = n * like(x, _LN2_HIGH) + (n * like(x, _LN2_LOW) + log1p_small(m - 1))
    return hl.strict_float(hl.select(x < 0, like(x, math.nan), x == 0, like(x, -math.inf), x < like(x, math.inf), y, x))


def tanh(x: hl.Expr) -> hl.Expr:
    m = expm1_nonpositive(hl.abs(x) * -2)
    return hl.strict_float(copy_sign(m / (m + 2), x))


def sigmoid(x: hl.Expr) -> hl.Expr:
    e = exp_nonpositive(-hl.abs(x))
    return hl.strict_float(hl.select(x < 0, e, like(x, 1)) / (e + 1))


def normal_tail(a: hl.Expr) -> hl.Expr:
    """The chance that a standard normal variable exceeds a >= 0. The error is small beside 1, not beside the result."""
    if a.type() == float64:
        return hl.strict_float((1 - erf(a * like(a, math.sqrt(0.5)))) / 2)
    logarithm = _polynomial(
        a, -1, -1.1511066, -0.4591969, -0.052520253, 0.0070693693, -0.00010314076,
        -0.0002290568, 6.16112e-05, -8.406695e-06, 6.1965466e-07, -1.950851e-08,
    )  # fmt: skip
    return hl.strict_float(hl.select(a > 6, 0.0, exp_nonpositive(logarithm * like(a, math.log(2)))))


def erf(x: hl.Expr) -> hl.Expr:
    a = hl.abs(x)
    if x.type() == float64:
        # All terms of this series are positive, so none cancels another.
        terms = [2**n / math.prod(range(1, 2 * n + 2, 2)) * 2 / math.sqrt(math.pi) for n in range(100)]
        y = hl.select(a > 6, like(x, 1), a * hl.exp(-a * a) * _polynomial(a * a, *terms))
    else:
        near = a * _polynomial(a * a, 1.1283791, -0.37612227, 0.11279158, -0.026674278, 0.004862543, -0.0005345111)
        y = hl.select(a < like(x, 0.9), near, 1 - 2 * normal_tail(a * like(x, math.sqrt(2))))
    return hl.strict_float(copy_sign(y, x))
