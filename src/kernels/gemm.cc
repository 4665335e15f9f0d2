#include "kernels/gemm.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/buffer.h"

#define HWY_TARGET_INCLUDE "kernels/gemm.cc"
#include "kernels/each_target.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

constexpr int kMaxVectors = kRegisters == 32 ? 4 : 3;
// Each row of a tile needs a general register for its address.
constexpr int kMaxRows = 8;

// The sums, a row of the panel and one broadcast all stay in registers.
constexpr int tile_rows(int vectors) { return std::min((kRegisters - vectors - 1) / vectors, kMaxRows); }

// How far a product has come.
struct Progress {
  RowCursor<float> rows;
  int64_t c_offset;
  const char* prefetch;
  int64_t prefetch_step;
};

// A row of a tile, or of a panel. Its last vector may be a half one, which costs half where the units are that wide.
template <int kVectors, class LastTag>
struct TileRow {
  Floats whole[std::max(kVectors - 1, 1)];
  hn::Vec<LastTag> last;

  // Calls `visit(tag, vector, index)`.
  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) {
    unrolled<kVectors - 1>([&](auto v) TERCEL_LAMBDA { visit(kFloats, whole[v], v); });
    visit(LastTag(), last, std::integral_constant<int, kVectors - 1>());
  }

  template <int kIndex>
  HWY_INLINE auto operator[](std::integral_constant<int, kIndex> /*index*/) const {
    if constexpr (kIndex < kVectors - 1) {
      return whole[kIndex];
    } else {
      return last;
    }
  }

  HWY_INLINE void load(const float* source) {
    for_each([&](auto d, auto& vector, auto v)
                 TERCEL_LAMBDA { vector = in_register(hn::Load(d, source + v * kLanes)); });
  }
};

template <class D>
HWY_INLINE hn::Vec<D> narrowed(D d, Floats v) {
  if constexpr (hn::MaxLanes(D()) == kLanes) {
    return v;
  } else {
    return hn::LowerHalf(d, v);
  }
}

template <bool kIsPartial, int kRows, int kVectors, class LastTag>
HWY_INLINE void store_tile(const Gemm& gemm, TileRow<kVectors, LastTag> (&sums)[kRows], int64_t offset,
                           int64_t last_lanes) {
  const int64_t stride = gemm.c_stride;
  if (gemm.addend != nullptr) {
    unrolled<kRows>([&, row = gemm.addend + offset](auto r) TERCEL_LAMBDA {
      sums[r].for_each([&](auto d, auto& sum, auto v) TERCEL_LAMBDA {
        const float* const at = row + r * stride + v * kLanes;
        sum = hn::Add(sum, kIsPartial && v == kVectors - 1 ? load_first(d, at, last_lanes) : hn::LoadU(d, at));
      });
    });
  }
  const Floats low = splat(gemm.low);
  const Floats high = splat(gemm.high);
  unrolled<kRows>([&, row = gemm.c + offset](auto r) TERCEL_LAMBDA {
    sums[r].for_each([&](auto d, auto& sum, auto v) TERCEL_LAMBDA {
      const auto result = clamp(sum, narrowed(d, low), narrowed(d, high));
      float* const at = row + r * stride + v * kLanes;
      kIsPartial&& v == kVectors - 1 ? store_first(result, d, at, last_lanes) : hn::StoreU(result, d, at);
    });
  });
}

template <int kRows, int kVectors, class LastTag = FloatTag>
void multiply_tiles(const Gemm& gemm, Progress& progress, int64_t tiles) {
  using Row = TileRow<kVectors, LastTag>;
  const int64_t last_lanes = gemm.columns - (kVectors - 1) * kLanes;
  const int64_t prefetch_step = progress.prefetch_step;
  const char* prefetch = progress.prefetch;
  for (; tiles > 0; --tiles) {
    const float* a[kRows];
    Row sums[kRows];
    const float* panel = gemm.panel;
    progress.rows.next(a);
    unrolled<kRows>([&](auto r) TERCEL_LAMBDA {
      sums[r].for_each([&](auto d, auto& sum, auto v) TERCEL_LAMBDA { sum = hn::Load(d, panel + v * kLanes); });
    });

    for (const Run& run : gemm.a.runs) {
      int64_t k = run.offset;
      const int64_t end = k + run.length;
      do {
        panel += kVectors * kLanes;
        Row b;
        b.load(panel);
        unrolled<kRows>([&](auto r) TERCEL_LAMBDA {
          const Floats element = splat(a[r][k]);
          sums[r].for_each([&](auto d, auto& sum, auto v)
                               TERCEL_LAMBDA { sum = hn::MulAdd(narrowed(d, element), b[v], sum); });
        });
        __builtin_prefetch(prefetch, 0, 2);
        prefetch += prefetch_step;
      } while (++k != end);
    }

    if (kHasMaskedMoves || last_lanes != kLanes) {
      store_tile<true>(gemm, sums, progress.c_offset, last_lanes);
    } else {
      store_tile<false>(gemm, sums, progress.c_offset, last_lanes);
    }
    progress.c_offset += kRows * gemm.c_stride;
  }
  progress.prefetch = prefetch;
}

using TileKernel = void (*)(const Gemm&, Progress&, int64_t);

template <int kVectors, int... kRowsLessOne>
constexpr std::array<TileKernel, kMaxRows> tiles_of_width(std::integer_sequence<int, kRowsLessOne...> /*heights*/) {
  return {multiply_tiles<kRowsLessOne + 1, kVectors>...};
}

template <int... kVectorsLessOne>
constexpr auto all_tiles(std::integer_sequence<int, kVectorsLessOne...> /*widths*/) {
  return std::array{
      tiles_of_width<kVectorsLessOne + 1>(std::make_integer_sequence<int, tile_rows(kVectorsLessOne + 1)>())...};
}

constexpr auto kTiles = all_tiles(std::make_integer_sequence<int, kMaxVectors>());

void multiply(const Gemm& gemm) {
  const auto vectors = static_cast<int>(divide_up(gemm.columns, kLanes));
  int64_t tiles = divide_up(gemm.a.count, tile_rows(vectors));

  Progress progress{RowCursor<float>(gemm.a), 0, reinterpret_cast<const char*>(gemm.panel), 0};
  if (!gemm.upcoming.empty()) {
    int64_t depth = 0;
    for (const Run& run : gemm.a.runs) depth += run.length;
    progress.prefetch = reinterpret_cast<const char*>(gemm.upcoming.data());
    progress.prefetch_step = std::min<int64_t>(divide_up(gemm.upcoming.size_bytes(), tiles * depth), kCacheLine);
  }

  int64_t rows = gemm.a.count;
  if constexpr (kLanes > 8) {
    unrolled<kMaxVectors>([&](auto v) TERCEL_LAMBDA {
      constexpr int kRows = tile_rows(v + 1);
      if (vectors != v + 1 || gemm.columns - v * kLanes > kLanes / 2) return;
      multiply_tiles<kRows, v + 1, hn::Half<FloatTag>>(gemm, progress, rows / kRows);
      rows %= kRows;
      tiles = 1;
    });
    if (rows == 0) return;
  }

  // Heights differ by at most one: a last tile of a row or two would wait for its own sums.
  const int64_t height = rows / tiles;
  const int64_t taller = rows % tiles;
  if (taller > 0) kTiles[vectors - 1][height](gemm, progress, taller);
  kTiles[vectors - 1][height - 1](gemm, progress, tiles - taller);
}

// Rows k to k + 3 of four columns that each lie along the depth.
HWY_INLINE void pack_square(const float* const* columns, int64_t k, float* target, int64_t width) {
  const hn::FixedTag<float, 4> d;
  const auto interleave = [&](auto a, auto b) TERCEL_LAMBDA {
    return std::pair(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
  };
  const auto [even_low, even_high] = interleave(hn::LoadU(d, columns[0] + k), hn::LoadU(d, columns[2] + k));
  const auto [odd_low, odd_high] = interleave(hn::LoadU(d, columns[1] + k), hn::LoadU(d, columns[3] + k));
  const auto [row0, row1] = interleave(even_low, odd_low);
  const auto [row2, row3] = interleave(even_high, odd_high);
  hn::Store(row0, d, target);
  hn::Store(row1, d, target + width);
  hn::Store(row2, d, target + 2 * width);
  hn::Store(row3, d, target + 3 * width);
}

void pack(std::span<const float* const> columns, int64_t depth, int64_t depth_stride, float* panel) {
  const int64_t count = std::ssize(columns);
  const int64_t width = round_up(count, kLanes);
  const auto is_gap = [](const float* column, const float* next) { return next != column + 1; };
  if (std::adjacent_find(columns.begin(), columns.end(), is_gap) == columns.end()) {
    // The hardware doesn't foresee rows that lie pages apart.
    constexpr int64_t kRowsAhead = 24;
    for (int64_t k = 0; k < depth; ++k) {
      const float* const ahead = columns[0] + std::min(k + kRowsAhead, depth - 1) * depth_stride;
      for_each_vector(count, [&](int64_t n, auto access) TERCEL_LAMBDA {
        __builtin_prefetch(ahead + n);
        hn::Store(access.load(columns[0] + k * depth_stride + n), kFloats, panel + k * width + n);
      });
    }
    return;
  }

  for (int64_t k = 0; k < depth; k += 4) {
    const int64_t end = std::min(k + 4, depth);
    int64_t n = 0;
    if (depth_stride == 1 && end == k + 4) {
      for (; n + 4 <= count; n += 4) pack_square(&columns[n], k, panel + k * width + n, width);
    }
    for (; n < width; ++n) {
      for (int64_t row = k; row < end; ++row) panel[row * width + n] = n < count ? columns[n][row * depth_stride] : 0;
    }
  }
}

constexpr GemmKernels kGemmKernels{kMaxVectors, multiply, pack};
static_assert(kMaxVectors * kLanes <= kMaxPanelColumns);

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
const GemmKernels& gemm_kernels() { return TERCEL_DISPATCH(kGemmKernels); }
}  // namespace tercel::kernels
#endif
