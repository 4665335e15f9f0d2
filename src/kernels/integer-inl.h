// The steps of integer kernels that are written for each instruction set. Included once for each target.
#if defined(TERCEL_KERNELS_INTEGER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_KERNELS_INTEGER_INL_H_
#undef TERCEL_KERNELS_INTEGER_INL_H_
#else
#define TERCEL_KERNELS_INTEGER_INL_H_
#endif

#include <array>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {

constexpr hn::ScalableTag<uint8_t> kUInt8s;
constexpr hn::ScalableTag<int16_t> kInt16s;
constexpr hn::ScalableTag<int32_t> kInt32s;
constexpr hn::ScalableTag<int64_t> kInt64s;
using UInt8s = hn::Vec<decltype(kUInt8s)>;
using Int16s = hn::Vec<decltype(kInt16s)>;
using Int32s = hn::Vec<decltype(kInt32s)>;
using Int64s = hn::Vec<decltype(kInt64s)>;

// A dot product adds to each int32 lane the products of the `Element`s in that lane of `a` and the weights in that of
// `b`. None saturates.

// Two int16 by two int16.
struct PairDot {
  using Element = int16_t;

  static HWY_INLINE Int32s add(Int32s sums, Int32s a, Int32s b) {
    const Int16s x = hn::BitCast(kInt16s, a);
    const Int16s y = hn::BitCast(kInt16s, b);
#if HWY_ARCH_X86
    Int32s unused = hn::Zero(kInt32s);
    const Int32s products = hn::ReorderWidenMulAccumulate(kInt32s, x, y, hn::Zero(kInt32s), unused);
    // Left to itself, GCC adds into the register of the products, and then copies or spills the sums.
#if HWY_TARGET == HWY_SSE4
    asm("paddd %1, %0" : "+v"(sums.raw) : "v"(products.raw));
#else
    asm("vpaddd %1, %0, %0" : "+v"(sums.raw) : "v"(products.raw));
#endif
    return sums;
#else
    return hn::Add(
        sums, Int32s(vpaddq_s32(vmull_s16(vget_low_s16(x.raw), vget_low_s16(y.raw)), vmull_high_s16(x.raw, y.raw))));
#endif
  }
};

// Four kQuadInput by four int8, as the pairs of their even and of their odd bytes.
struct SplitQuadDot {
  using Element = std::conditional_t<HWY_ARCH_X86, uint8_t, int8_t>;

  static HWY_INLINE Int32s add(Int32s sums, Int32s a, Int32s b) {
    const auto x = hn::BitCast(hn::ScalableTag<hwy::MakeWide<Element>>(), a);
    const auto y = hn::BitCast(kInt16s, b);
    const auto odd = [](auto pairs) TERCEL_LAMBDA { return hn::BitCast(kInt32s, hn::ShiftRight<8>(pairs)); };
    const Int32s even_x = std::is_signed_v<Element> ? odd(hn::ShiftLeft<8>(x)) : hn::And(a, splat(0x00FF00FF));
    return PairDot::add(PairDot::add(sums, odd(x), odd(y)), even_x, odd(hn::ShiftLeft<8>(y)));
  }
};

#if HWY_TARGET == HWY_AVX3
// These two need Target::kAvx512Vnni. As assembly, they need no target of their own from the compiler.
struct VnniPairDot {
  using Element = int16_t;

  static HWY_INLINE Int32s add(Int32s sums, Int32s a, Int32s b) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "vm"(b.raw));
    return sums;
  }
};

// Four uint8 by four int8.
struct VnniQuadDot {
  using Element = uint8_t;

  static HWY_INLINE Int32s add(Int32s sums, Int32s a, Int32s b) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "vm"(b.raw));
    return sums;
  }
};
#elif HWY_TARGET == HWY_NEON
// Four int8 by four int8. It needs Target::kNeonDot.
struct NeonQuadDot {
  using Element = int8_t;

  static HWY_INLINE Int32s add(Int32s sums, Int32s a, Int32s b) {
    asm(".arch armv8.2-a+crypto+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sums.raw) : "w"(a.raw), "w"(b.raw));
    return sums;
  }
};
#endif

// The upper halves of the products for the even and for the odd lanes, back in those lanes.
HWY_INLINE Int32s upper_halves(Int64s even, Int64s odd) {
#if HWY_TARGET == HWY_AVX3
  return Int32s{_mm512_mask_shuffle_epi32(odd.raw, 0x5555, even.raw, _MM_PERM_CDAB)};
#else
  return hn::OddEven(hn::BitCast(kInt32s, odd), hn::Shuffle2301(hn::BitCast(kInt32s, even)));
#endif
}

// Saturates to uint8. Each 16 bytes of the result have that block of `a`, then that of `b`.
HWY_INLINE UInt8s narrow_blocks(Int16s a, Int16s b) {
#if HWY_TARGET == HWY_AVX3
  return UInt8s{_mm512_packus_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return UInt8s{_mm256_packus_epi16(a.raw, b.raw)};
#elif HWY_ARCH_X86
  return UInt8s{_mm_packus_epi16(a.raw, b.raw)};
#else
  return UInt8s(vqmovun_high_s16(vqmovun_s16(a.raw), b.raw));
#endif
}

// Narrowing four vectors works block by block. This puts the bytes in the order of the vectors.
HWY_INLINE UInt8s in_vector_order(UInt8s narrowed) {
  constexpr int kBlocks = kLanes / 4;
  if constexpr (kBlocks == 1) return narrowed;
  static constexpr auto kSources = [] {
    std::array<int32_t, kLanes> sources{};
    for (int i = 0; i < kLanes; ++i) sources[i] = i % kBlocks * 4 + i / kBlocks;
    return sources;
  }();
  return hn::BitCast(
      kUInt8s, hn::TableLookupLanes(hn::BitCast(kInt32s, narrowed), hn::SetTableIndices(kInt32s, kSources.data())));
}

}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
