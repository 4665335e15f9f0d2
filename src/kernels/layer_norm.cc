#include "kernels/layer_norm.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/layer_norm.cc"
#include "kernels/each_target.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

// The mean of `term(x[i])` in every lane. Sums have two levels, so that small terms are not lost in a long row.
template <class Term>
HWY_INLINE Floats mean_of(const float* x, int64_t size, const Term& term) {
  constexpr int64_t kBlock = 64 * kLanes;
  Floats total = hn::Zero(kFloats);
  for (int64_t start = 0; start < size; start += kBlock) {
    const int64_t end = std::min(start + kBlock, size);
    Floats sums[2] = {hn::Zero(kFloats), hn::Zero(kFloats)};
    int64_t i = start;
    for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
      unrolled<2>([&](auto v)
                      TERCEL_LAMBDA { sums[v] = hn::Add(sums[v], term(hn::LoadU(kFloats, x + i + v * kLanes))); });
    }
    for (; i < end; i += kLanes) {
      const int64_t count = std::min(end - i, kLanes);
      sums[0] =
          hn::Add(sums[0], hn::IfThenElseZero(hn::FirstN(kFloats, count), term(load_first(kFloats, x + i, count))));
    }
    total = hn::Add(total, hn::Add(sums[0], sums[1]));
  }
  return hn::Div(hn::SumOfLanes(kFloats, total), splat(static_cast<float>(size)));
}

void layer_norm(const LayerNormRows& arguments) {
  const LayerNormRows n = arguments;  // A copy, which no store can change.
  for (int64_t row = 0; row < n.rows; ++row) {
    const float* const x = n.x + row * n.size;
    const Floats mean = n.centred ? mean_of(x, n.size, [](Floats v) TERCEL_LAMBDA { return v; }) : hn::Zero(kFloats);
    const Floats variance =
        mean_of(x, n.size, [&](Floats v) TERCEL_LAMBDA { return hn::Mul(hn::Sub(v, mean), hn::Sub(v, mean)); });
    const Floats inverse = hn::Div(splat(1.0F), hn::Sqrt(hn::Add(variance, splat(n.epsilon))));
    for_each_vector(n.size, [&](int64_t i, auto access) TERCEL_LAMBDA {
      Floats y = hn::Mul(hn::Sub(access.load(x + i), mean), inverse);
      if (n.scale != nullptr) y = hn::Mul(y, access.load(n.scale + i));
      if (n.shift != nullptr) y = hn::Add(y, access.load(n.shift + i));
      access.store(y, n.y + row * n.size + i);
    });
  }
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
LayerNormKernel layer_norm_kernel() { return TERCEL_DISPATCH(layer_norm); }
}  // namespace tercel::kernels
#endif
