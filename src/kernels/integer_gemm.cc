#include "kernels/integer_gemm.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"

#define HWY_TARGET_INCLUDE "kernels/integer_gemm.cc"
#include "kernels/each_target.h"
#include "kernels/integer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

constexpr int kMaxVectors = kRegisters == 32 ? 4 : 2;
constexpr int kMaxTileRows = 8;
static_assert(IntegerGemm::kMaxRows % kLanes == 0);

// The sums, a row of the panel, a broadcast and a product all stay in registers.
constexpr int tile_rows(int vectors) { return std::min((kRegisters - vectors - 2) / vectors, kMaxTileRows); }

// The rows of one call, and the panel that they are being multiplied by.
template <class Element>
struct Block {
  const Element* starts[IntegerGemm::kMaxRows];
  int32_t row_terms[IntegerGemm::kMaxRows];
  bool has_row_terms;
  std::span<const Run> runs;
  const int32_t* panel;
  int32_t* sums;
  int64_t sums_stride;
  int64_t last_lanes;
};

// Inlined, it would lose some of its rows' addresses to the stack.
template <class Dot, int kRows, int kVectors>
HWY_NOINLINE void multiply_tiles(const Block<typename Dot::Element>& block, int64_t first, int64_t end_row) {
  using Element = typename Dot::Element;
  for (int64_t row = first; row < end_row; row += kRows) {
    const Element* a[kRows];
    Int32s sums[kRows][kVectors];
    const int32_t* panel = block.panel;
    const auto for_each_sum = [&](const auto& visit) TERCEL_LAMBDA {
      unrolled<kRows>([&](auto r) TERCEL_LAMBDA { unrolled<kVectors>([&](auto v) TERCEL_LAMBDA { visit(r, v); }); });
    };
    unrolled<kRows>([&](auto r) TERCEL_LAMBDA { a[r] = block.starts[row + r]; });
    for_each_sum([&](auto r, auto v) TERCEL_LAMBDA { sums[r][v] = hn::Load(kInt32s, panel + v * kLanes); });
    if (sizeof(Element) == 1 && block.has_row_terms) {
      for_each_sum([&](auto r, auto v)
                       TERCEL_LAMBDA { sums[r][v] = hn::Add(sums[r][v], splat(block.row_terms[row + r])); });
    }

    const Run* run = block.runs.data();
    const Run* const last_run = &block.runs.back();
    int64_t k = run->offset;
    int64_t end = k + run->length;
    while (true) {
      panel += kVectors * kLanes;
      Int32s b[kVectors];
      unrolled<kVectors>([&](auto v) TERCEL_LAMBDA { b[v] = in_register(hn::Load(kInt32s, panel + v * kLanes)); });
      unrolled<kRows>([&](auto r) TERCEL_LAMBDA {
        int32_t lane = 0;
        std::memcpy(&lane, a[r] + k, sizeof(lane));
        const Int32s elements = splat(lane);
        unrolled<kVectors>([&](auto v) TERCEL_LAMBDA { sums[r][v] = Dot::add(sums[r][v], elements, b[v]); });
      });
      k += sizeof(int32_t) / sizeof(Element);
      if (HWY_LIKELY(k < end)) continue;
      if (run == last_run) break;
      k = (++run)->offset;
      end = k + run->length;
    }

    // Otherwise GCC keeps a copy of each sum for the stores, and 16 registers are too few for that.
    for_each_sum([&](auto r, auto v) TERCEL_LAMBDA { sums[r][v] = in_register(sums[r][v]); });
    const int64_t stride = block.sums_stride;
    const int64_t last_lanes = block.last_lanes;
    int32_t* target = block.sums + row * stride;
    const auto store = [&](auto last) TERCEL_LAMBDA {
      unrolled<kRows>([&](auto r) TERCEL_LAMBDA {
        unrolled<kVectors - 1>([&](auto v) TERCEL_LAMBDA { hn::StoreU(sums[r][v], kInt32s, target + v * kLanes); });
        last.store(sums[r][kVectors - 1], target + (kVectors - 1) * kLanes);
        target += stride;
      });
    };
    if (last_lanes == kLanes) {
      store(WholeVector{});
    } else {
      store(PartOfVector{last_lanes});
    }
  }
}

template <class Dot, int kVectors>
void multiply_panel(const Block<typename Dot::Element>& block, int64_t rows) {
  constexpr bool kIsForOneRow = std::is_same_v<Dot, SplitQuadDot>;
  constexpr int kRows = kIsForOneRow ? 1 : tile_rows(kVectors);
  int64_t done = rows / kRows * kRows;
  if (done > 0) multiply_tiles<Dot, kRows, kVectors>(block, 0, done);
  unrolled<kIsForOneRow ? 0 : 3>([&](auto i) TERCEL_LAMBDA {
    constexpr int kRest = 4 >> i;
    if (rows - done < kRest) return;
    multiply_tiles<Dot, kRest, kVectors>(block, done, done + kRest);
    done += kRest;
  });
}

// Lane i has the sum of the row that starts at `starts[i]`.
template <class Dot>
HWY_INLINE Int32s row_sums(const typename Dot::Element* const* starts, std::span<const Run> runs) {
  const hn::ScalableTag<typename Dot::Element> d;
  constexpr int64_t kBytes = hn::MaxLanes(d);
  Int32s sums[kLanes];
  unrolled<kLanes>([&](auto r) TERCEL_LAMBDA { sums[r] = hn::Zero(kInt32s); });
  for (const Run& run : runs) {
    for (int64_t k = 0; k < run.length; k += kBytes) {
      const int64_t offset = run.offset + k;
      const int64_t count = opaque(std::min(run.length - k, kBytes));
      unrolled<kLanes>([&](auto r) TERCEL_LAMBDA {
        const auto bytes = load_first(d, starts[r] + offset, count);
        sums[r] = Dot::add(sums[r], hn::BitCast(kInt32s, bytes), splat(0x01010101));
      });
    }
  }
  unrolled<kLanes>([&](auto r) TERCEL_LAMBDA { sums[r] = in_register(sums[r]); });
  // A tree: two vectors become one with the sums of their neighbouring lanes, which takes the place of one that is
  // done.
  unrolled<kLanes - 1>([&](auto i) TERCEL_LAMBDA {
    const Int32s low = sums[2 * i % kLanes];
    const Int32s high = sums[(2 * i + 1) % kLanes];
    sums[i] = hn::Add(hn::ConcatEven(kInt32s, high, low), hn::ConcatOdd(kInt32s, high, low));
  });
  return sums[kLanes - 2];
}

template <class Dot>
void multiply(const IntegerGemm& gemm) {
  using Element = typename Dot::Element;
  Block<Element> block;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  block.has_row_terms = gemm.row_sum_factor != 0;
  block.runs = gemm.a.runs;
  block.sums_stride = gemm.sums_stride;
  RowCursor<Element> cursor(gemm.a);
  for (int64_t row = 0; row < gemm.a.count; ++row) block.starts[row] = cursor.next();
  if constexpr (sizeof(Element) == 1) {
    for (int64_t row = 0; block.has_row_terms && row < gemm.a.count; row += kLanes) {
      for (int64_t spare = gemm.a.count; spare < row + kLanes; ++spare) block.starts[spare] = block.starts[row];
      const Int32s terms = hn::Mul(row_sums<Dot>(block.starts + row, block.runs), splat(gemm.row_sum_factor));
      hn::StoreU(terms, kInt32s, block.row_terms + row);
    }
  }

  for (int64_t column = 0; column < gemm.columns; column += kMaxVectors * kLanes) {
    const int64_t columns = std::min(gemm.columns - column, kMaxVectors * kLanes);
    const int64_t vectors = divide_up(columns, kLanes);
    block.panel = gemm.panels + column * gemm.panel_rows;
    block.sums = gemm.sums + column;
    block.last_lanes = columns - (vectors - 1) * kLanes;
    unrolled<kMaxVectors>([&](auto v) TERCEL_LAMBDA {
      if (vectors == v + 1) multiply_panel<Dot, v + 1>(block, gemm.a.count);
    });
  }
}

IntegerGemmKernel choose(Factors factors) {
  constexpr int64_t kWidth = kMaxVectors * kLanes;
#if HWY_TARGET == HWY_AVX3
  if (factors == Factors::kQuads && active_target() == Target::kAvx512Vnni) return {kWidth, multiply<VnniQuadDot>};
#elif HWY_TARGET == HWY_NEON
  if (factors == Factors::kQuads && active_target() == Target::kNeonDot) return {kWidth, multiply<NeonQuadDot>};
#endif
  if (factors == Factors::kQuads) return {kWidth, multiply<SplitQuadDot>, false};
  return {kWidth, multiply<PairDot>};
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
IntegerGemmKernel integer_gemm_kernel(Factors factors) { return TERCEL_DISPATCH(choose(factors)); }
}  // namespace tercel::kernels
#endif
