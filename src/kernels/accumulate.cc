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
    if (length <= kShortRow) {
      for (int64_t i = 0; i < length; ++i) target[i] += source[i];
      continue;
    }
    for_each_vector(length, [&](int64_t i, auto access) TERCEL_LAMBDA {
      access.store(hn::Add(access.load(target + i), access.load(source + i)), target + i);
    });
  }
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
AccumulateKernel accumulate_kernel(DType dtype) {
  return dtype == DType::kFloat32 ? TERCEL_DISPATCH(accumulate<float>) : TERCEL_DISPATCH(accumulate<uint32_t>);
}
}  // namespace tercel::kernels
#endif
