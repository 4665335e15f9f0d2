#include "kernels/accumulate.h"

#define HWY_TARGET_INCLUDE "kernels/accumulate.cc"
#include "kernels/each_target.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

template <class T>
void accumulate(const void* first_source, int64_t source_stride, void* first_target, int64_t target_stride,
                int64_t rows, int64_t length) {
  // A load that overlaps a masked store has to wait for it, which costs more than a few scalar additions.
  constexpr int64_t kShortRow = 4;
  const auto* source = static_cast<const T*>(first_source);
  auto* target = static_cast<T*>(first_target);
  for (; rows > 0; --rows, source += source_stride, target += target_stride) {
    const hn::ScalableTag<T> d;
    const auto lanes = static_cast<int64_t>(hn::Lanes(d));
    int64_t i = 0;
    for (; i + lanes <= length; i += lanes)
      hn::StoreU(hn::Add(hn::LoadU(d, target + i), hn::LoadU(d, source + i)), d, target + i);
    if (length - i > kShortRow) {
      store_first(hn::Add(load_first(d, target + i, length - i), load_first(d, source + i, length - i)), d, target + i,
                  length - i);
    } else {
      for (; i < length; ++i) target[i] += source[i];
    }
  }
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
AccumulateKernel accumulate_kernel(DType dtype) {
  if (dtype == DType::kFloat32) return TERCEL_DISPATCH(accumulate<float>);
  return dtype == DType::kInt32 ? TERCEL_DISPATCH(accumulate<uint32_t>) : TERCEL_DISPATCH(accumulate<uint64_t>);
}
}  // namespace tercel::kernels
#endif
