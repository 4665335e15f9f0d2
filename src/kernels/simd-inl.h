// What every kernel uses on top of Highway. Included once for each target.
#if defined(TERCEL_KERNELS_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TERCEL_KERNELS_SIMD_INL_H_
#undef TERCEL_KERNELS_SIMD_INL_H_
#else
#define TERCEL_KERNELS_SIMD_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

// Follows the parameters of a lambda that uses vectors.
#define TERCEL_LAMBDA HWY_ATTR __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
constexpr FloatTag kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);
constexpr int kRegisters = HWY_ARCH_X86 && HWY_TARGET != HWY_AVX3 ? 16 : 32;
// Whether a part of a vector is loaded and stored as cheaply as a whole one.
constexpr bool kHasMaskedMoves = HWY_TARGET == HWY_AVX3;

// Pins a vector to a register. Without it GCC loads an operand again for each use, or copies sums back and forth.
template <class V>
HWY_INLINE V in_register(V v) {
#if HWY_ARCH_X86
  asm("" : "+v"(v.raw));
#else
  asm("" : "+w"(v.raw));
#endif
  return v;
}

// Hides a number from the optimiser, which would otherwise precompute more of what follows from it than registers hold.
template <class T>
HWY_INLINE T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

template <class T>
HWY_INLINE auto splat(T value) {
  return hn::Set(hn::ScalableTag<T>(), value);
}

// The first `count` lanes from memory, and zeros after them. No kernel touches a byte beyond its operands, which may
// be the caller's own memory.
template <class D>
HWY_INLINE hn::Vec<D> load_first(D d, const hn::TFromD<D>* source, int64_t count) {
  using T = hn::TFromD<D>;
  if constexpr (HWY_TARGET == HWY_AVX3 || (HWY_TARGET == HWY_AVX2 && sizeof(T) == 4 && hn::MaxLanes(D()) == 8)) {
    return hn::MaskedLoad(hn::FirstN(d, count), d, source);
  } else {
    T lanes[hn::MaxLanes(D())] = {};
    std::memcpy(lanes, source, count * sizeof(T));
    return hn::LoadU(d, lanes);
  }
}

// AVX2 has a masked store too, but it is microcoded on AMD.
template <class D>
HWY_INLINE void store_first(hn::Vec<D> v, D d, hn::TFromD<D>* target, int64_t count) {
  constexpr int64_t kHalf = hn::MaxLanes(D()) / 2;
  if constexpr (HWY_TARGET == HWY_AVX3) {
    hn::BlendedStore(v, hn::FirstN(d, count), d, target);
  } else if constexpr (kHalf == 0) {
    if (count > 0) hn::StoreU(v, d, target);
  } else {
    const hn::Half<D> half;
    auto rest = hn::LowerHalf(half, v);
    if (count >= kHalf) {
      hn::StoreU(rest, half, target);
      rest = hn::UpperHalf(half, v);
      target += kHalf;
      count -= kHalf;
    }
    store_first(rest, half, target, count);
  }
}

// The two ways to reach memory kLanes elements at a time. Code that takes either is written once, for the middle of a
// row and for its end.
template <class T>
using LaneTag = hn::Rebind<T, FloatTag>;

struct WholeVector {
  template <class T>
  HWY_INLINE auto load(const T* source) const {
    return hn::LoadU(LaneTag<T>(), source);
  }
  template <class V, class T>
  HWY_INLINE void store(V v, T* target) const {
    hn::StoreU(v, LaneTag<T>(), target);
  }
};

struct PartOfVector {
  int64_t count;

  template <class T>
  HWY_INLINE auto load(const T* source) const {
    return load_first(LaneTag<T>(), source, count);
  }
  template <class V, class T>
  HWY_INLINE void store(V v, T* target) const {
    store_first(v, LaneTag<T>(), target, count);
  }
};

// Calls `body(offset, access)` for each vector of a row of `count` elements.
template <class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t offset = 0;
  for (; offset + kLanes <= count; offset += kLanes) body(offset, WholeVector{});
  if (offset < count) body(offset, PartOfVector{count - offset});
}

// Calls `body(i)` for each i in [0, kCount) as a compile-time constant, so that arrays indexed by it stay in registers.
template <int kCount, int kIndex = 0, class Body>
HWY_INLINE void unrolled(const Body& body) {
  if constexpr (kIndex < kCount) {
    body(std::integral_constant<int, kIndex>());
    unrolled<kCount, kIndex + 1>(body);
  }
}

// NaN stays NaN. On x86 that is free: minimum and maximum return their second operand if either is one.
template <class V>
HWY_INLINE V clamp(V x, V low, V high) {
#if HWY_ARCH_X86
  return hn::Min(high, hn::Max(low, x));
#else
  x = hn::IfThenElse(hn::Lt(x, low), low, x);
  return hn::IfThenElse(hn::Gt(x, high), high, x);
#endif
}

}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
