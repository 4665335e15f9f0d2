// Elementary functions of float vectors, within a few ulp. NaN gives NaN, and infinities give the limits. The
// polynomials are minimax fits over the ranges named. Included once for each target.
#if defined(TERCEL_KERNELS_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_KERNELS_MATH_INL_H_
#undef TERCEL_KERNELS_MATH_INL_H_
#else
#define TERCEL_KERNELS_MATH_INL_H_
#endif

#include <limits>
#include <numbers>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr int kMantissaBits = 23;

// ln 2 in two parts. The first is so short that its product with an exponent is exact.
constexpr float kLn2High = 355.0F / 512;
constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

// NaN if either is.
HWY_INLINE Floats maximum(Floats a, Floats b) { return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b); }
HWY_INLINE Floats minimum(Floats a, Floats b) { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b); }

HWY_INLINE auto is_negative(Floats x) { return hn::Lt(x, hn::Zero(kFloats)); }

// c0 + c1 * x + c2 * x^2 + ...
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(c0);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
  }
}

// The integer nearest to x * factor, and two to its power if that is a normal float.
struct Exponent {
  Floats value;
  Floats power;
};

HWY_INLINE Exponent nearest_exponent(Floats x, float factor) {
  // Adding this leaves the rounded and biased exponent in the lowest bits.
  const Floats shifter = splat(0x1.8p23F + 127);
  const Floats shifted = hn::MulAdd(x, splat(factor), shifter);
  const auto bits = hn::ShiftLeft<kMantissaBits>(hn::BitCast(LaneTag<uint32_t>(), shifted));
  return {hn::Sub(shifted, shifter), hn::BitCast(kFloats, bits)};
}

// exp(x) / 2^n - 1, for the n nearest to x / ln 2.
HWY_INLINE Floats exp_fraction(Floats x, Floats n) {
  const Floats r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  return hn::MulAdd(hn::Mul(r, r), polynomial(r, 0.5F, 0.16666545F, 0.041666403F, 0.008366397F, 0.0013940649F), r);
}

HWY_INLINE Floats exp(Floats x) {
  x = clamp(x, splat(-105.0F), splat(89.0F));
  // 2^n itself may not be a normal float, but its two halves are.
  const Floats n = nearest_exponent(x, std::numbers::log2e_v<float>).value;
  const Exponent half = nearest_exponent(n, 0.5F);
  const Floats other_half = nearest_exponent(hn::Sub(n, half.value), 1).power;
  return hn::Mul(hn::MulAdd(exp_fraction(x, n), half.power, half.power), other_half);
}

// Faster, for x <= 0. Gives zero in place of subnormal numbers, which would slow down whatever reads them.
HWY_INLINE Floats exp_nonpositive(Floats x) {
  const Exponent n = nearest_exponent(x, std::numbers::log2e_v<float>);
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87.33F)), hn::MulAdd(exp_fraction(x, n.value), n.power, n.power));
}

// exp(x) - 1 for x <= 0.
HWY_INLINE Floats expm1_nonpositive(Floats x) {
  const Floats lowest = splat(-20.0F);
  x = hn::IfThenElse(hn::Lt(x, lowest), lowest, x);
  const Exponent n = nearest_exponent(x, std::numbers::log2e_v<float>);
  return hn::MulAdd(exp_fraction(x, n.value), n.power, hn::Sub(n.power, splat(1.0F)));
}

// log(1 + x) for x in [-1/2, 1], as 2 atanh(s). Since 2 s = x - s x, the rounding of s only touches a correction.
HWY_INLINE Floats log1p_small(Floats x) {
  const Floats s = hn::Div(x, hn::Add(x, splat(2.0F)));
  const Floats square = hn::Mul(s, s);
  const Floats series = polynomial(square, 0.6666641F, 0.40021735F, 0.2799863F, 0.280267F);
  return hn::MulAdd(s, hn::MulSub(square, series, x), x);
}

HWY_INLINE Floats log(Floats x) {
  const LaneTag<int32_t> ints;
  const auto subnormal = hn::Lt(x, splat(std::numeric_limits<float>::min()));
  const auto bits = hn::BitCast(ints, hn::IfThenElse(subnormal, hn::Mul(x, splat(0x1p23F)), x));
  // x = 2^n * m, with m in [2/3, 4/3).
  const auto exponent = hn::ShiftRight<kMantissaBits>(hn::Sub(bits, hn::BitCast(ints, splat(2.0F / 3))));
  const Floats m = hn::BitCast(kFloats, hn::Sub(bits, hn::ShiftLeft<kMantissaBits>(exponent)));
  const Floats n = hn::Sub(hn::ConvertTo(kFloats, exponent), hn::IfThenElseZero(subnormal, splat(23.0F)));
  Floats y = hn::MulAdd(n, splat(kLn2High), hn::MulAdd(n, splat(kLn2Low), log1p_small(hn::Sub(m, splat(1.0F)))));
  y = hn::IfThenElse(hn::Lt(x, splat(kInfinity)), y, x);
  y = hn::IfThenElse(hn::Eq(x, hn::Zero(kFloats)), splat(-kInfinity), y);
  return hn::IfThenElse(is_negative(x), splat(std::numeric_limits<float>::quiet_NaN()), y);
}

HWY_INLINE Floats negative_abs(Floats x) { return hn::Or(x, splat(-0.0F)); }

HWY_INLINE Floats tanh(Floats x) {
  const Floats m = expm1_nonpositive(negative_abs(hn::Add(x, x)));
  return hn::CopySign(hn::Div(m, hn::Add(m, splat(2.0F))), x);
}

HWY_INLINE Floats sigmoid(Floats x) {
  const Floats one = splat(1.0F);
  const Floats e = exp_nonpositive(negative_abs(x));
  return hn::Div(hn::IfThenElse(is_negative(x), e, one), hn::Add(e, one));
}

HWY_INLINE Floats softplus(Floats x) {
  return hn::Add(hn::IfThenZeroElse(is_negative(x), x), log1p_small(exp_nonpositive(negative_abs(x))));
}

// The chance that a standard normal variable exceeds a >= 0, from a fit of its binary logarithm. The error grows with
// 1 + a^2, like the effect of rounding `a`. Zero beyond 6, where it is below 1e-9.
HWY_INLINE Floats normal_tail(Floats a) {
  const Floats x = polynomial(a, -1.0F, -1.1511066F, -0.4591969F, -0.052520253F, 0.0070693693F, -0.00010314076F,
                              -0.0002290568F, 6.16112e-05F, -8.406695e-06F, 6.1965466e-07F, -1.950851e-08F);
  const Exponent n = nearest_exponent(x, 1);
  const Floats fraction =
      polynomial(hn::Sub(x, n.value), 1.0F, 0.693147F, 0.24022247F, 0.055507112F, 0.009671294F, 0.0013269406F);
  return hn::IfThenZeroElse(hn::Gt(a, splat(6.0F)), hn::Mul(fraction, n.power));
}

HWY_INLINE Floats erf(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats near = hn::Mul(
      a, polynomial(hn::Mul(a, a), 1.1283791F, -0.37612227F, 0.11279158F, -0.026674278F, 0.004862543F, -0.0005345111F));
  const Floats tail = normal_tail(hn::Mul(a, splat(std::numbers::sqrt2_v<float>)));
  return hn::CopySign(hn::IfThenElse(hn::Lt(a, splat(0.9F)), near, hn::NegMulAdd(tail, splat(2.0F), splat(1.0F))), x);
}

HWY_INLINE Floats gelu(Floats x) {
  const Floats tail = normal_tail(hn::Abs(x));
  return hn::Mul(x, hn::IfThenElse(is_negative(x), tail, hn::Sub(splat(1.0F), tail)));
}

// (1 + tanh(u)) / 2 is sigmoid(2 u), which cancels no digits.
HWY_INLINE Floats gelu_tanh(Floats x) {
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Floats slope = polynomial(hn::Mul(x, x), static_cast<float>(kSlope), static_cast<float>(kSlope * 0.044715));
  return hn::Mul(x, sigmoid(hn::Mul(x, slope)));
}

}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
