#include "kernels/dots.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/dots.cc"
#include "kernels/each_target.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

template <class D>
HWY_INLINE float total_of(D d, hn::Vec<D> v) {
  if constexpr (hn::MaxLanes(D()) <= 4) {
    return hn::GetLane(hn::SumOfLanes(d, v));
  } else {
    const hn::Half<D> half;
    return total_of(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}

template <int kColumns>
void multiply(const Dots& arguments) {
  constexpr int kRows = kColumns <= 2 ? 4 : 2;
  const Dots d = arguments;  // A copy, which no store can change.
  RowCursor<float> cursor(d.a);
  for (int64_t row = 0; row < d.a.count; row += kRows) {
    const float* a[kRows];
    Floats sums[kRows][kColumns];
    unrolled<kRows>([&](auto r) TERCEL_LAMBDA {
      a[r] = r == 0 || row + r < d.a.count ? cursor.next() : a[0];
      unrolled<kColumns>([&](auto n) TERCEL_LAMBDA { sums[r][n] = hn::Zero(kFloats); });
    });
    const float* weights = d.weights;
    for (const Run& run : d.a.runs) {
      for_each_vector(run.length, [&](int64_t k, auto access) TERCEL_LAMBDA {
        unrolled<kRows>([&](auto r) TERCEL_LAMBDA {
          const Floats x = access.load(a[r] + run.offset + k);
          unrolled<kColumns>([&](auto n) TERCEL_LAMBDA {
            sums[r][n] = hn::MulAdd(x, hn::Load(kFloats, weights + n * kLanes), sums[r][n]);
          });
        });
        weights += kColumns * kLanes;
      });
    }
    unrolled<kRows * kColumns>([&](auto i) TERCEL_LAMBDA {
      if (row + i / kColumns >= d.a.count) return;
      const int64_t at = row * kColumns + i;
      float sum = total_of(kFloats, sums[i / kColumns][i % kColumns]) + d.biases[i % kColumns];
      if (d.addend != nullptr) sum += d.addend[at];
      d.c[at] = std::min(std::max(sum, d.low), d.high);
    });
  }
}

constexpr DotsKernel kKernels[kMaxDotColumns] = {multiply<1>, multiply<2>, multiply<3>, multiply<4>};

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
DotsKernel dots_kernel(int64_t columns) { return TERCEL_DISPATCH(kKernels[columns - 1]); }
}  // namespace tercel::kernels
#endif
