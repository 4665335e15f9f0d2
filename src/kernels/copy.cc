#include "kernels/copy.h"

#define HWY_TARGET_INCLUDE "kernels/copy.cc"
#include "kernels/each_target.h"
// Only after each_target.h.
#include "kernels/copy-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

void copy(const ByteRows& given, const std::byte* source, std::byte* target) {
  const ByteRows rows = given;  // A store of bytes could change the original.
  with_copier(rows.bytes, [&](const auto& copy_run) TERCEL_LAMBDA {
    for (int64_t row = 0; row < rows.count; ++row) {
      copy_run(source + row * rows.source_stride, target + row * rows.target_stride);
    }
  });
}

void gather(const ByteRows& given, const int64_t* offsets, int64_t picks, const std::byte* source, std::byte* target) {
  const ByteRows rows = given;
  with_copier(rows.bytes, [&](const auto& copy_run) TERCEL_LAMBDA {
    for (int64_t row = 0; row < rows.count; ++row, source += rows.source_stride, target += rows.target_stride) {
      for (int64_t pick = 0; pick < picks; ++pick) copy_run(source + offsets[pick], target + pick * rows.bytes);
    }
  });
}

template <class T>
void fill(const ByteRows& given, const std::byte* source, std::byte* target) {
  const ByteRows rows = given;
  with_cover(rows.bytes, [&](const auto& cover) TERCEL_LAMBDA {
    for (int64_t row = 0; row < rows.count; ++row) {
      T value;
      std::memcpy(&value, source + row * rows.source_stride, sizeof(T));
      auto* const run = reinterpret_cast<uint8_t*>(target + row * rows.target_stride);
      cover([&]<class D>(int64_t offset, D d) TERCEL_LAMBDA {
        if constexpr (hn::MaxLanes(D()) >= sizeof(T)) {
          hn::StoreU(hn::BitCast(d, hn::Set(hn::Repartition<T, D>(), value)), d, run + offset);
        }
      });
    }
  });
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

RowsKernel copy_kernel() { return TERCEL_DISPATCH(copy); }

RowsKernel fill_kernel(int64_t element_size) {
  switch (element_size) {
    case 1: return TERCEL_DISPATCH(fill<uint8_t>);
    case 2: return TERCEL_DISPATCH(fill<uint16_t>);
    case 4: return TERCEL_DISPATCH(fill<uint32_t>);
    default: return TERCEL_DISPATCH(fill<uint64_t>);
  }
}

GatherKernel gather_kernel() { return TERCEL_DISPATCH(gather); }

}  // namespace tercel::kernels
#endif
