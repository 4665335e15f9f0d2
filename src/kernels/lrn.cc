#include "kernels/lrn.h"

#define HWY_TARGET_INCLUDE "kernels/lrn.cc"
#include "kernels/each_target.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

static_assert(LrnParameters::kAlignment % kLanes == 0);

enum class Beta : uint8_t { kHalf, kThreeQuarters, kOne, kAny };

// base^(-3/4) for a normal or infinite base. Two roots and a division would keep the divider busy for longer.
HWY_INLINE Floats inverse_three_quarters(Floats base) {
  const Floats inverse_root = hn::ApproximateReciprocalSqrt(base);
  const Floats guess = hn::Mul(inverse_root, hn::ApproximateReciprocalSqrt(inverse_root));
  const Floats square = hn::Mul(guess, guess);
  // With base * guess^4 = 1 - e, the answer is guess^3 * (1 - e)^(-3/4). Arm's estimates have only 8 bits.
  const Floats e = hn::NegMulAdd(hn::Mul(base, square), square, splat(1.0F));
  const Floats correction = HWY_ARCH_X86 ? polynomial(e, 1.0F, 3.0F / 4, 21.0F / 32)
                                         : polynomial(e, 1.0F, 3.0F / 4, 21.0F / 32, 77.0F / 128, 1155.0F / 2048);
  return hn::IfThenZeroElse(hn::Eq(base, splat(kInfinity)), hn::Mul(hn::Mul(square, guess), correction));
}

template <Beta kBeta>
HWY_INLINE Floats divide_by_power(Floats x, Floats base, float beta) {
  switch (kBeta) {
    case Beta::kHalf: return hn::Div(x, hn::Sqrt(base));
    case Beta::kThreeQuarters: return hn::Mul(x, inverse_three_quarters(base));
    case Beta::kOne: return hn::Div(x, base);
    default: return hn::Mul(x, exp(hn::Mul(log(base), splat(-beta))));
  }
}

template <Beta kBeta>
void lrn(const LrnParameters& parameters, const float* x, float* y, int64_t pixels, float* scratch) {
  const LrnParameters p = parameters;
  const int64_t pitch = p.pitch();
  const int64_t batch = p.batch();
  const int64_t window = p.before + 1 + p.after;
  std::fill_n(scratch, p.scratch_floats(), 0.0F);
  float* const squares = scratch + p.margin();
  // A whole batch is stored before any of it is read, since a load that straddles two recent stores must wait.
  for (; pixels > 0; pixels -= batch) {
    const int64_t count = std::min(batch, pixels);
    for (int64_t pixel = 0; pixel < count; ++pixel) {
      for_each_vector(p.channels, [=](int64_t c, auto access) TERCEL_LAMBDA {
        const Floats v = access.load(x + pixel * p.channels + c);
        hn::StoreU(hn::Mul(v, v), kFloats, squares + pixel * pitch + c);
      });
    }
    for (int64_t pixel = 0; pixel < count; ++pixel, x += p.channels, y += p.channels) {
      for_each_vector(p.channels, [=](int64_t c, auto access) TERCEL_LAMBDA {
        const float* const terms = squares + pixel * pitch + c - p.before;
        Floats sum = window % 2 != 0 ? hn::LoadU(kFloats, terms) : hn::Zero(kFloats);
        for (int64_t i = window % 2; i < window; i += 2) {
          sum = hn::Add(sum, hn::Add(hn::LoadU(kFloats, terms + i), hn::LoadU(kFloats, terms + i + 1)));
        }
        const Floats base = hn::MulAdd(sum, splat(p.alpha), splat(p.bias));
        access.store(divide_by_power<kBeta>(access.load(x + c), base, p.beta), y + c);
      });
    }
  }
}

LrnKernel find_lrn(const LrnParameters& p) {
  if (p.beta == 0.75F && p.bias >= std::numeric_limits<float>::min()) return lrn<Beta::kThreeQuarters>;
  return p.beta == 0.5F ? lrn<Beta::kHalf> : p.beta == 1 ? lrn<Beta::kOne> : lrn<Beta::kAny>;
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

LrnKernel lrn_kernel(const LrnParameters& parameters) { return TERCEL_DISPATCH(find_lrn(parameters)); }

}  // namespace tercel::kernels
#endif
