#include "kernels/byte_reduce.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/byte_reduce.cc"
#include "kernels/each_target.h"
#include "kernels/requantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<uint16_t> kUInt16s;

// Calls `visit(bytes)` for each tap of the vector of columns that starts at `column`.
template <class Visit>
HWY_INLINE void for_each_tap(const ByteWindow& w, int64_t column, const Visit& visit) {
  const UInt8s flip = splat(w.flip);
  for (int64_t i = 0; i < w.outer.count; ++i) {
    const uint8_t* tap = w.first + column + i * w.outer.step;
    for (int64_t j = 0; j < w.inner.count; ++j, tap += w.inner.step) {
      const int64_t readable = w.end - tap;
      visit(
          hn::Xor(HWY_LIKELY(readable >= kChunk) ? hn::LoadU(kUInt8s, tap) : load_first(kUInt8s, tap, readable), flip));
    }
  }
}

// sums[k] has byte k of each 32-bit lane. They are gathered in 16 bits for as long as those hold them.
HWY_INLINE void sum_chunk(const ByteWindow& w, int64_t column, Int32s (&sums)[4]) {
  constexpr int kMostShortTerms = 256;
  const auto taps = static_cast<uint32_t>(w.outer.count * w.inner.count);
  unrolled<4>([&](auto k) TERCEL_LAMBDA { sums[k] = splat(static_cast<int32_t>(0 - taps * w.flip)); });
  auto words = hn::Zero(kUInt16s);  // The even bytes, and the odd ones times 256.
  auto odd = hn::Zero(kUInt16s);
  int terms = 0;
  const auto flush = [&]() TERCEL_LAMBDA {
    unrolled<2>([&](auto k) TERCEL_LAMBDA {
      const auto pairs = hn::BitCast(LaneTag<uint32_t>(), k == 0 ? hn::Sub(words, hn::ShiftLeft<8>(odd)) : odd);
      sums[k] = hn::Add(sums[k], hn::BitCast(kInt32s, hn::And(pairs, splat(0xFFFFU))));
      sums[k + 2] = hn::Add(sums[k + 2], hn::BitCast(kInt32s, hn::ShiftRight<16>(pairs)));
    });
    words = odd = hn::Zero(kUInt16s);
    terms = 0;
  };
  for_each_tap(w, column, [&](UInt8s bytes) TERCEL_LAMBDA {
    words = hn::Add(words, hn::BitCast(kUInt16s, bytes));
    odd = hn::Add(odd, hn::ShiftRight<8>(hn::BitCast(kUInt16s, bytes)));
    if (HWY_UNLIKELY(++terms == kMostShortTerms)) flush();
  });
  flush();
}

void sum_columns(const ByteWindow& window, int32_t* y) {
  const ByteWindow w = window;
  const LaneTag<uint32_t> tag;
  for (int64_t column = 0; column < w.columns; column += kChunk) {
    Int32s sums[4];
    sum_chunk(w, column, sums);
    uint32_t ordered[kChunk];
    hn::StoreInterleaved4(hn::BitCast(tag, sums[0]), hn::BitCast(tag, sums[1]), hn::BitCast(tag, sums[2]),
                          hn::BitCast(tag, sums[3]), tag, ordered);
    std::copy_n(ordered, std::min(kChunk, w.columns - column), y + column);
  }
}

void average_columns(const ByteWindow& window, int64_t divisor, uint8_t* y) {
  const ByteWindow w = window;
  const Floats count = splat(static_cast<float>(divisor));
  const Floats half = splat(static_cast<float>(divisor >> 1));
  for (int64_t column = 0; column < w.columns; column += kChunk) {
    Int32s sums[4];
    sum_chunk(w, column, sums);
    Int32s bytes = hn::Zero(kInt32s);
    unrolled<4>([&](auto k) TERCEL_LAMBDA {
      const Floats sum = hn::ConvertTo(kFloats, sums[k]);
      const Int32s average = hn::ConvertTo(kInt32s, hn::Div(hn::Add(sum, hn::CopySignToAbs(half, sum)), count));
      bytes = hn::Or(bytes, hn::ShiftLeft<8 * k>(hn::And(average, splat(0xFF))));
    });
    store_bytes(hn::BitCast(kUInt8s, bytes), y + column, w.columns - column);
  }
}

void max_of_columns(const ByteWindow& window, uint8_t* y) {
  const ByteWindow w = window;
  for (int64_t column = 0; column < w.columns; column += kChunk) {
    UInt8s best = hn::Zero(kUInt8s);
    for_each_tap(w, column, [&](UInt8s bytes) TERCEL_LAMBDA { best = hn::Max(best, bytes); });
    store_bytes(hn::Xor(best, splat(w.flip)), y + column, w.columns - column);
  }
}

// Calls `visit(bytes)` for each vector of a row. The last is filled up with zeros.
template <class Visit>
HWY_INLINE void for_each_in_row(const uint8_t* x, int64_t size, const uint8_t* end, uint8_t flip, const Visit& visit) {
  for (; size >= kChunk; size -= kChunk, x += kChunk) visit(hn::Xor(hn::LoadU(kUInt8s, x), splat(flip)));
  if (size == 0) return;
  const UInt8s last = end - x >= kChunk ? hn::LoadU(kUInt8s, x) : load_first(kUInt8s, x, size);
  visit(hn::IfThenElseZero(hn::FirstN(kUInt8s, size), hn::Xor(last, splat(flip))));
}

void sum_rows(const uint8_t* x, uint8_t flip, int32_t* y, int64_t rows, int64_t size) {
  const hn::ScalableTag<uint64_t> tag;
  for (int64_t row = 0; row < rows; ++row) {
    auto sums = hn::Zero(tag);
    for_each_in_row(x + row * size, size, x + rows * size, flip,
                    [&](UInt8s bytes) TERCEL_LAMBDA { sums = hn::Add(sums, hn::SumsOf8(bytes)); });
    y[row] = static_cast<int32_t>(hn::GetLane(hn::SumOfLanes(tag, sums)) - size * flip);
  }
}

constexpr hn::Full128<uint16_t> kKeys;

HWY_INLINE unsigned least_of(hn::Vec128<uint16_t> keys) {
#if HWY_ARCH_X86
  return static_cast<uint16_t>(_mm_cvtsi128_si32(_mm_minpos_epu16(keys.raw)));
#else
  return vminvq_u16(keys.raw);
#endif
}

template <class V>
HWY_INLINE uint8_t greatest_of(V bytes) {
  if constexpr (sizeof(V) > 16) {
    const hn::Half<hn::DFromV<V>> half;
    return greatest_of(hn::Max(hn::LowerHalf(half, bytes), hn::UpperHalf(half, bytes)));
  } else {
    const auto pairs = hn::BitCast(kKeys, hn::Not(bytes));
    return static_cast<uint8_t>(~least_of(hn::Min(pairs, hn::ShiftLeft<8>(pairs))) >> 8);
  }
}

// With its flip undone.
HWY_INLINE uint8_t max_of_row(const uint8_t* x, int64_t size, const uint8_t* end, uint8_t flip) {
  UInt8s best = hn::Zero(kUInt8s);
  for_each_in_row(x, size, end, flip, [&](UInt8s bytes) TERCEL_LAMBDA { best = hn::Max(best, bytes); });
  return greatest_of(best) ^ flip;
}

void max_of_rows(const uint8_t* x, uint8_t flip, uint8_t* y, int64_t rows, int64_t size) {
  for (int64_t row = 0; row < rows; ++row) y[row] = max_of_row(x + row * size, size, x + rows * size, flip);
}

constexpr int64_t kGroup = 8;

// Each byte becomes a key of 16 bits with its index below it, such that the least key wins. Groups of eight may reach
// into the next row, where their keys are made the greatest.
template <int kGroups>
void arg_max_by_keys(const uint8_t* x, uint8_t flip, int64_t* y, int64_t rows, int64_t size, bool last_of_equals) {
  const unsigned order = last_of_equals ? 0x7F : 0;
  hn::Vec128<uint16_t> masks[kGroups];
  for (int i = 0; i < kGroups; ++i) {
    masks[i] = hn::Xor(hn::Iota(kKeys, i * kGroup), hn::Set(kKeys, static_cast<uint16_t>(~flip << 8 | order)));
  }
  const auto beyond = hn::VecFromMask(kKeys, hn::Not(hn::FirstN(kKeys, size - (kGroups - 1) * kGroup)));
  for (int64_t row = 0; row < rows; ++row, x += size) {
    const auto keys = [&](int i) TERCEL_LAMBDA {
      return hn::Xor(hn::ShiftLeft<8>(hn::PromoteTo(kKeys, hn::LoadU(hn::Full64<uint8_t>(), x + i * kGroup))),
                     masks[i]);
    };
    auto best = hn::Or(keys(kGroups - 1), beyond);
    unrolled<kGroups - 1>([&](auto i) TERCEL_LAMBDA { best = hn::Min(best, keys(i)); });
    y[row] = (least_of(best) & 0xFF) ^ order;
  }
}

void arg_max_of_rows(const uint8_t* x, uint8_t flip, int64_t* y, int64_t rows, int64_t size, bool last_of_equals) {
  constexpr std::array kByKeys = {arg_max_by_keys<1>, arg_max_by_keys<2>, arg_max_by_keys<3>,
                                  arg_max_by_keys<4>, arg_max_by_keys<5>, arg_max_by_keys<6>};
  const int64_t groups = (size + kGroup - 1) / kGroup;
  int64_t row = 0;
  if (groups <= std::ssize(kByKeys)) {
    row = std::max<int64_t>(rows - kGroup, 0);  // The last rows have too little after them.
    kByKeys[groups - 1](x, flip, y, row, size, last_of_equals);
  }
  for (; row < rows; ++row) {
    const uint8_t* const first = x + row * size;
    const uint8_t best = max_of_row(first, size, x + rows * size, flip);
    int64_t index = last_of_equals ? size - 1 : static_cast<const uint8_t*>(std::memchr(first, best, size)) - first;
    while (first[index] != best) --index;
    y[row] = index;
  }
}

constexpr ByteReduceKernels kKernels = {sum_columns, average_columns, max_of_columns,
                                        max_of_rows, sum_rows,        arg_max_of_rows};

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
const ByteReduceKernels& byte_reduce_kernels() { return TERCEL_DISPATCH(kKernels); }
}  // namespace tercel::kernels
#endif
