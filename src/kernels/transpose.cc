#include "kernels/transpose.h"

#include <algorithm>
#include <bit>

#define HWY_TARGET_INCLUDE "kernels/transpose.cc"
#include "kernels/each_target.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

// Shuffles are cheap within a block of 16 bytes. Vectors of more than two would mostly straddle cache lines.
constexpr int kBlockBytes = 16;
constexpr int kVectorBytes = std::min<int>(kLanes * sizeof(float), 2 * kBlockBytes);

template <class D>
HWY_INLINE hn::Vec<D> load_bytes(D d, const std::byte* source) {
  return hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, D>(), reinterpret_cast<const uint8_t*>(source)));
}

template <class D>
HWY_INLINE void store_bytes(hn::Vec<D> v, D /*d*/, std::byte* target) {
  const hn::Repartition<uint8_t, D> bytes;
  hn::StoreU(hn::BitCast(bytes, v), bytes, reinterpret_cast<uint8_t*>(target));
}

// kRows rows of at most one block. A vector of two blocks is loaded from two rows, so no shuffle crosses blocks.
template <class T, int kRows, int kColumns>
HWY_INLINE void transpose_tile(const std::byte* source, int64_t source_stride, std::byte* target,
                               int64_t target_stride) {
  if constexpr (kRows == 1) {
    std::memcpy(target, source, sizeof(T));
  } else {
    const hn::FixedTag<T, kRows> d;
    const hn::FixedTag<T, kColumns> block;
    hn::Vec<decltype(d)> v[kColumns];
    unrolled<kColumns>([&](auto i) TERCEL_LAMBDA {
      const auto low = load_bytes(block, source + i * source_stride);
      if constexpr (kRows == kColumns)
        v[i] = low;
      else
        v[i] = hn::Combine(d, load_bytes(block, source + (i + kColumns) * source_stride), low);
    });
    // Each perfect shuffle rotates the bits of (row, column) by one.
    unrolled<std::countr_zero(unsigned{kColumns})>([&](auto /*round*/) TERCEL_LAMBDA {
      hn::Vec<decltype(d)> zipped[kColumns];
      unrolled<kColumns / 2>([&](auto i) TERCEL_LAMBDA {
        zipped[2 * i] = hn::InterleaveLower(d, v[i], v[i + kColumns / 2]);
        zipped[2 * i + 1] = hn::InterleaveUpper(d, v[i], v[i + kColumns / 2]);
      });
      unrolled<kColumns>([&](auto i) TERCEL_LAMBDA { v[i] = zipped[i]; });
    });
    unrolled<kColumns>([&](auto i) TERCEL_LAMBDA { store_bytes(v[i], d, target + i * target_stride); });
  }
}

// With the largest tile that fits. At the edges tiles overlap.
template <class T, int kRows>
HWY_NOINLINE void transpose_in_tiles(const Matrices m, const std::byte* source, std::byte* target) {
  constexpr int64_t kSize = sizeof(T);
  constexpr int kColumns = std::min<int>(kRows, kBlockBytes / kSize);
  if constexpr (kRows > 1) {
    if (m.rows < kRows || m.columns < kColumns) return transpose_in_tiles<T, kRows / 2>(m, source, target);
  }
  // A band fills whole cache lines of the target, and a panel keeps few enough of those streams open.
  constexpr int64_t kBand = 128 / kSize;
  constexpr int64_t kPanel = 64;
  for (int64_t i = 0; i < m.count; ++i, source += m.source_step, target += m.target_step) {
    for (int64_t panel = 0; panel < m.columns; panel += kPanel) {
      const int64_t panel_end = std::min(panel + kPanel, m.columns);
      for (int64_t band = 0; band < m.rows; band += kBand) {
        const int64_t band_end = std::min(band + kBand, m.rows);
        for (int64_t c = panel; c < panel_end; c += kColumns) {
          const int64_t column = std::min(c, m.columns - kColumns);
          for (int64_t r = band; r < band_end; r += kRows) {
            const int64_t row = std::min(r, m.rows - kRows);
            transpose_tile<T, kRows, kColumns>(source + row * m.source_stride + column * kSize, m.source_stride,
                                               target + column * m.target_stride + row * kSize, m.target_stride);
          }
        }
      }
    }
  }
}

// Few rows into one dense run, or (kSplit) a dense run into few rows. The other side has at least a block.
template <class T, int kWays, bool kSplit, int kWidth = kVectorBytes / sizeof(T)>
HWY_NOINLINE void interleave(const Matrices m, const std::byte* source, std::byte* target) {
  constexpr int64_t kSize = sizeof(T);
  const int64_t length = kSplit ? m.rows : m.columns;
  if constexpr (kWidth * kSize > kBlockBytes) {
    if (length < kWidth) return interleave<T, kWays, kSplit, kWidth / 2>(m, source, target);
  }
  const hn::FixedTag<T, kWidth> d;
  for (int64_t i = 0; i < m.count; ++i, source += m.source_step, target += m.target_step) {
    for (int64_t next = 0; next < length; next += kWidth) {
      const int64_t offset = std::min(next, length - kWidth) * kSize;
      hn::Vec<decltype(d)> v[kWays];
      if constexpr (kSplit) {
        const T* const run = reinterpret_cast<const T*>(source + offset * kWays);
        if constexpr (kWays == 2) hn::LoadInterleaved2(d, run, v[0], v[1]);
        if constexpr (kWays == 3) hn::LoadInterleaved3(d, run, v[0], v[1], v[2]);
        if constexpr (kWays == 4) hn::LoadInterleaved4(d, run, v[0], v[1], v[2], v[3]);
        unrolled<kWays>([&](auto way)
                            TERCEL_LAMBDA { store_bytes(v[way], d, target + way * m.target_stride + offset); });
      } else {
        unrolled<kWays>([&](auto way)
                            TERCEL_LAMBDA { v[way] = load_bytes(d, source + way * m.source_stride + offset); });
        T* const run = reinterpret_cast<T*>(target + offset * kWays);
        if constexpr (kWays == 2) hn::StoreInterleaved2(v[0], v[1], d, run);
        if constexpr (kWays == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, run);
        if constexpr (kWays == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, run);
      }
    }
  }
}

template <class T>
void transpose(const Matrices& m, const std::byte* source, std::byte* target) {
  constexpr int64_t kSize = sizeof(T);
  if (m.columns * kSize >= kBlockBytes && m.target_stride == m.rows * kSize) {
    if (m.rows == 2) return interleave<T, 2, false>(m, source, target);
    if (m.rows == 3) return interleave<T, 3, false>(m, source, target);
    if (m.rows == 4) return interleave<T, 4, false>(m, source, target);
  }
  if (m.rows * kSize >= kBlockBytes && m.source_stride == m.columns * kSize) {
    if (m.columns == 2) return interleave<T, 2, true>(m, source, target);
    if (m.columns == 3) return interleave<T, 3, true>(m, source, target);
    if (m.columns == 4) return interleave<T, 4, true>(m, source, target);
  }
  transpose_in_tiles<T, kVectorBytes / kSize>(m, source, target);
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

TransposeKernel transpose_kernel(int64_t element_size) {
  switch (element_size) {
    case 1: return TERCEL_DISPATCH(transpose<uint8_t>);
    case 2: return TERCEL_DISPATCH(transpose<uint16_t>);
    case 4: return TERCEL_DISPATCH(transpose<uint32_t>);
    case 8: return TERCEL_DISPATCH(transpose<uint64_t>);
    default: return nullptr;
  }
}

}  // namespace tercel::kernels
#endif
