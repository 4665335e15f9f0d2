// Moving short runs of bytes without a call for each. Included once for each target.
#if defined(TERCEL_KERNELS_COPY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_KERNELS_COPY_INL_H_
#undef TERCEL_KERNELS_COPY_INL_H_
#else
#define TERCEL_KERNELS_COPY_INL_H_
#endif

#include <cstddef>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {

constexpr int kVectorBytes = kLanes * sizeof(float);

// Calls `body(cover)` once. Then `cover(move)` calls `move(offset, tag)` for vectors that cover a run of `bytes`, the
// last of which may overlap the one before. So the choice of their width is made outside the body's loops.
template <int kWidth = kVectorBytes, class Body>
HWY_INLINE void with_cover(int64_t bytes, const Body& body) {
  using Tag = hn::FixedTag<uint8_t, kWidth>;
  if (bytes == kWidth) {
    body([](const auto& move) TERCEL_LAMBDA { move(0, Tag()); });
  } else if constexpr (kWidth > 1) {
    if (bytes < kWidth) return with_cover<kWidth / 2>(bytes, body);
    body([last = bytes - kWidth](const auto& move) TERCEL_LAMBDA {
      move(0, Tag());
      if constexpr (kWidth == kVectorBytes) {
        for (int64_t offset = kWidth; offset < last; offset += kWidth) move(offset, Tag());
      }
      move(last, Tag());
    });
  }
}

// Calls `body(copy)` once, with a `copy(source, target)` for runs of `bytes`.
template <class Body>
HWY_INLINE void with_copier(int64_t bytes, const Body& body) {
  // From here on the call pays, since memcpy aligns its stores.
  constexpr int64_t kLongRun = 2048;
  if (bytes >= kLongRun) {
    return body([=](const std::byte* source, std::byte* target) TERCEL_LAMBDA { std::memcpy(target, source, bytes); });
  }
  with_cover(bytes, [&](const auto& cover) TERCEL_LAMBDA {
    body([&](const std::byte* source, std::byte* target) TERCEL_LAMBDA {
      cover([&](int64_t offset, auto d) TERCEL_LAMBDA {
        hn::StoreU(hn::LoadU(d, reinterpret_cast<const uint8_t*>(source + offset)), d,
                   reinterpret_cast<uint8_t*>(target + offset));
      });
    });
  });
}

}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
