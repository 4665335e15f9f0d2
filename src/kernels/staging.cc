#include "kernels/staging.h"

#define HWY_TARGET_INCLUDE "kernels/staging.cc"
#include "kernels/each_target.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

// Calls `body(cover)`, where `cover(step)` calls `step(d, offset)` for vectors that cover [0, length). They are the
// widest that fit, and the last overlaps the one before.
template <class T, int64_t kCount = hn::MaxLanes(hn::ScalableTag<T>()), class Body>
HWY_INLINE void with_fitting_vectors(int64_t length, const Body& body) {
  if constexpr (kCount > 0) {
    if (length < kCount) return with_fitting_vectors<T, kCount / 2>(length, body);
    body([length](const auto& step) TERCEL_LAMBDA {
      const hn::CappedTag<T, kCount> d;
      for (int64_t offset = 0; offset < length - kCount; offset += kCount) step(d, offset);
      step(d, length - kCount);
    });
  }
}

void gather_rows(const uint8_t* source, int64_t stride, uint8_t* target, int64_t rows, int64_t length, uint8_t flip) {
  if (stride == length) {
    length *= rows;
    rows = 1;
  }
  with_fitting_vectors<uint8_t>(length, [&](const auto& cover) TERCEL_LAMBDA {
    for (; rows > 0; --rows, source += stride, target += length) {
      cover([&](auto d, int64_t i)
                TERCEL_LAMBDA { hn::StoreU(hn::Xor(hn::LoadU(d, source + i), hn::Set(d, flip)), d, target + i); });
    }
  });
}

void flip_sign(const void* source, void* target, int64_t count) {
  gather_rows(static_cast<const uint8_t*>(source), count, static_cast<uint8_t*>(target), 1, count, 0x80);
}

template <class Byte>
void widen(const void* source, void* target, int64_t count) {
  with_fitting_vectors<int16_t>(count, [&](const auto& cover) TERCEL_LAMBDA {
    cover([&](auto d, int64_t i) TERCEL_LAMBDA {
      const auto bytes = hn::LoadU(hn::Rebind<Byte, decltype(d)>(), static_cast<const Byte*>(source) + i);
      hn::StoreU(hn::PromoteTo(d, bytes), d, static_cast<int16_t*>(target) + i);
    });
  });
}

constexpr StagingKernels kStagingKernels{flip_sign, widen<int8_t>, widen<uint8_t>, gather_rows};

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
const StagingKernels& staging_kernels() { return TERCEL_DISPATCH(kStagingKernels); }
}  // namespace tercel::kernels
#endif
