#include "kernels/elementwise.h"

#define HWY_TARGET_INCLUDE "kernels/unary.cc"
#include "kernels/each_target.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

using enum UnaryKind;

template <UnaryKind kKind>
HWY_INLINE Floats apply(Floats x, Floats alpha, Floats beta) {
  const Floats zero = hn::Zero(kFloats);
  const Floats one = splat(1.0F);
  switch (kKind) {
    case kAbs: return hn::Abs(x);
    case kNeg: return hn::Neg(x);
    case kSign: return hn::IfThenElse(hn::Gt(hn::Abs(x), zero), hn::CopySign(one, x), x);
    case kClamp: return clamp(x, alpha, beta);
    case kFloor: return hn::Floor(x);
    case kCeil: return hn::Ceil(x);
    case kRound: return hn::Round(x);
    case kReciprocal: return hn::Div(one, x);
    case kSqrt: return hn::Sqrt(x);
    case kRsqrt: return hn::Div(one, hn::Sqrt(x));
    case kExp: return exp(x);
    case kLog: return log(x);
    case kErf: return erf(x);
    case kTanh: return tanh(x);
    case kSigmoid: return sigmoid(x);
    case kSilu: return hn::Mul(x, sigmoid(x));
    case kSoftplus: return softplus(x);
    case kGelu: return gelu(x);
    case kGeluTanh: return gelu_tanh(x);
    case kElu: return hn::IfThenElse(is_negative(x), hn::Mul(alpha, expm1_nonpositive(negative_abs(x))), x);
    case kLeakyRelu: return hn::IfThenElse(is_negative(x), hn::Mul(alpha, x), x);
    case kHardSigmoid: return clamp(hn::MulAdd(alpha, x, beta), zero, one);
    case kHardSwish: return hn::Mul(x, clamp(polynomial(x, 0.5F, 1.0F / 6), zero, one));
    default: return x;
  }
}

template <UnaryKind kKind>
void unary(const float* x, float* y, int64_t count, float alpha, float beta) {
  for_each_vector(count, [=](int64_t i, auto access) TERCEL_LAMBDA {
    access.store(apply<kKind>(access.load(x + i), splat(alpha), splat(beta)), y + i);
  });
}

template <UnaryKind... kKinds>
UnaryKernel find_among(UnaryKind kind) {
  UnaryKernel kernel = nullptr;
  ((kernel = kind == kKinds ? unary<kKinds> : kernel), ...);
  return kernel;
}

// x^(kHalves / 2)
template <int kHalves>
void power(const float* x, float* y, int64_t count, float /*alpha*/, float /*beta*/) {
  for_each_vector(count, [=](int64_t i, auto access) TERCEL_LAMBDA {
    const Floats base = access.load(x + i);
    Floats result = base;
    if constexpr (kHalves % 2 != 0) {
      // Unlike the square root, the power is positive for minus zero and minus infinity.
      result = hn::IfThenElse(hn::Eq(base, splat(-kInfinity)), splat(kInfinity), hn::Abs(hn::Sqrt(base)));
    }
    for (int factors = 1; factors < kHalves / 2; ++factors) result = hn::Mul(result, base);
    access.store(kHalves < 0 ? hn::Div(splat(1.0F), result) : result, y + i);
  });
}

UnaryKernel find_unary(UnaryKind kind) {
  return find_among<kAbs, kNeg, kSign, kClamp, kFloor, kCeil, kRound, kReciprocal, kSqrt, kRsqrt, kExp, kLog, kErf,
                    kTanh, kSigmoid, kSilu, kSoftplus, kGelu, kGeluTanh, kElu, kLeakyRelu, kHardSigmoid, kHardSwish>(
      kind);
}

UnaryKernel find_power(double exponent) {
  if (exponent == -1) return power<-2>;
  if (exponent == -0.5) return power<-1>;
  if (exponent == 0.5) return power<1>;
  if (exponent == 1) return power<2>;
  if (exponent == 2) return power<4>;
  return exponent == 3 ? power<6> : nullptr;
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

UnaryKernel unary_kernel(UnaryKind kind) { return TERCEL_DISPATCH(find_unary(kind)); }
UnaryKernel power_kernel(double exponent) { return TERCEL_DISPATCH(find_power(exponent)); }

}  // namespace tercel::kernels
#endif
