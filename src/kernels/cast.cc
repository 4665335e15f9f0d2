#include "kernels/cast.h"

#include <algorithm>
#include <limits>

#define HWY_TARGET_INCLUDE "kernels/cast.cc"
#include "kernels/each_target.h"
#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

constexpr LaneTag<int32_t> kInts;

template <class T>
void integers_to_floats(const void* x, void* y, int64_t count) {
  for_each_vector(count, [=](int64_t i, auto access) TERCEL_LAMBDA {
    const auto v = access.load(static_cast<const T*>(x) + i);
    if constexpr (sizeof(T) < sizeof(int32_t)) {
      access.store(hn::ConvertTo(kFloats, hn::PromoteTo(kInts, v)), static_cast<float*>(y) + i);
    } else {
      access.store(hn::ConvertTo(kFloats, v), static_cast<float*>(y) + i);
    }
  });
}

// Highway's conversions truncate and saturate, but leave the fate of NaN open.
template <class T>
void floats_to_integers(const void* x, void* y, int64_t count) {
  for_each_vector(count, [=](int64_t i, auto access) TERCEL_LAMBDA {
    const Floats v = access.load(static_cast<const float*>(x) + i);
    const auto integers = hn::ConvertTo(kInts, hn::IfThenZeroElse(hn::IsNaN(v), v));
    if constexpr (sizeof(T) < sizeof(int32_t)) {
      // Highway 1.0.3 narrows to uint8 in two steps, which goes wrong for what exceeds int16.
      const auto limited = hn::Min(integers, splat<int32_t>(std::numeric_limits<T>::max()));
      access.store(hn::DemoteTo(LaneTag<T>(), limited), static_cast<T*>(y) + i);
    } else {
      access.store(integers, static_cast<T*>(y) + i);
    }
  });
}

void bools_to_floats(const void* x, void* y, int64_t count) {
  for_each_vector(count, [=](int64_t i, auto access) TERCEL_LAMBDA {
    const auto bytes = hn::PromoteTo(kInts, access.load(static_cast<const uint8_t*>(x) + i));
    access.store(hn::ConvertTo(kFloats, hn::Min(bytes, splat(1))), static_cast<float*>(y) + i);
  });
}

void floats_to_bools(const void* x, void* y, int64_t count) {
  for_each_vector(count, [=](int64_t i, auto access) TERCEL_LAMBDA {
    const auto is_zero = hn::Eq(access.load(static_cast<const float*>(x) + i), hn::Zero(kFloats));
    const auto truth = hn::IfThenZeroElse(hn::RebindMask(kInts, is_zero), splat(1));
    access.store(hn::DemoteTo(LaneTag<uint8_t>(), truth), static_cast<uint8_t*>(y) + i);
  });
}

// Without F16C, Highway's stand-in neither rounds nor knows of infinity.
#if HWY_TARGET == HWY_SSE4
constexpr CastKernel halves_to_floats = nullptr;
constexpr CastKernel floats_to_halves = nullptr;
#else
void halves_to_floats(const void* x, void* y, int64_t count) {
  for_each_vector(count, [=](int64_t i, auto access) TERCEL_LAMBDA {
    const auto halves = hn::BitCast(LaneTag<hwy::float16_t>(), access.load(static_cast<const uint16_t*>(x) + i));
    access.store(hn::PromoteTo(kFloats, halves), static_cast<float*>(y) + i);
  });
}

void floats_to_halves(const void* x, void* y, int64_t count) {
  for_each_vector(count, [=](int64_t i, auto access) TERCEL_LAMBDA {
    const auto halves = hn::DemoteTo(LaneTag<hwy::float16_t>(), access.load(static_cast<const float*>(x) + i));
    access.store(hn::BitCast(LaneTag<uint16_t>(), halves), static_cast<uint16_t*>(y) + i);
  });
}
#endif

// The compiler vectorises this. Only the width of the result matters, since it wraps.
template <class From, class To>
void resize_integers(const void* x, void* y, int64_t count) {
  std::copy_n(static_cast<const From*>(x), count, static_cast<To*>(y));
}

template <class From>
CastKernel find_integer_cast(size_t width) {
  switch (width) {
    case 1: return resize_integers<From, uint8_t>;
    case 2: return resize_integers<From, uint16_t>;
    case 4: return resize_integers<From, uint32_t>;
    default: return resize_integers<From, uint64_t>;
  }
}

CastKernel find_integer_cast(DType from, size_t width) {
  switch (from) {
    case DType::kUInt8: return find_integer_cast<uint8_t>(width);
    case DType::kInt8: return find_integer_cast<int8_t>(width);
    case DType::kInt16: return find_integer_cast<int16_t>(width);
    case DType::kInt32: return find_integer_cast<int32_t>(width);
    case DType::kInt64: return find_integer_cast<int64_t>(width);
    default: return nullptr;
  }
}

CastKernel find_cast(DType from, DType to) {
  if (is_integer(from) && is_integer(to)) return find_integer_cast(from, size_of(to));
  const bool widens = to == DType::kFloat32;
  if (!widens && from != DType::kFloat32) return nullptr;
  switch (widens ? from : to) {
    case DType::kUInt8: return widens ? integers_to_floats<uint8_t> : floats_to_integers<uint8_t>;
    case DType::kInt8: return widens ? integers_to_floats<int8_t> : floats_to_integers<int8_t>;
    case DType::kInt32: return widens ? integers_to_floats<int32_t> : floats_to_integers<int32_t>;
    case DType::kBool: return widens ? bools_to_floats : floats_to_bools;
    case DType::kFloat16: return widens ? halves_to_floats : floats_to_halves;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

CastKernel cast_kernel(DType from, DType to) { return TERCEL_DISPATCH(find_cast(from, to)); }

}  // namespace tercel::kernels
#endif
