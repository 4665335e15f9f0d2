#include "kernels/arg_columns.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/arg_columns.cc"
#include "kernels/each_target.h"
#include "kernels/integer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

// All types are compared as floats, and negated if the least is wanted.
template <class T>
void arg_columns(const ArgColumns& given, const void* input, int64_t* y, int64_t columns) {
  const ArgColumns search = given;
  const Floats sign = splat(search.greatest ? 0.0F : -0.0F);
  const T* const end = static_cast<const T*>(input) + (search.size - 1) * search.stride + columns;
  for (int64_t column = 0; column < columns; column += kLanes) {
    const auto load = [&](int64_t row) TERCEL_LAMBDA {
      const T* const x = static_cast<const T*>(input) + row * search.stride + column;
      const auto v = HWY_LIKELY(end - x >= kLanes) ? WholeVector().load(x) : PartOfVector{end - x}.load(x);
      if constexpr (std::is_same_v<T, float>) {
        return hn::Xor(v, sign);
      } else {
        return hn::Xor(hn::ConvertTo(kFloats, hn::PromoteTo(kInt32s, v)), sign);
      }
    };
    Floats best = load(0);
    Int32s index = hn::Zero(kInt32s);
    for (int32_t row = 1; row < search.size; ++row) {
      const Floats v = load(row);
      const auto wins = search.last_of_equals ? hn::Ge(v, best) : hn::Gt(v, best);
      index = hn::IfThenElse(hn::RebindMask(kInt32s, wins), splat(row), index);
      // On x86 a maximum with a NaN is its second operand, and has less latency.
      best = HWY_ARCH_X86 ? hn::Max(v, best) : hn::IfThenElse(wins, v, best);
    }
    int32_t indices[kLanes];
    hn::StoreU(index, kInt32s, indices);
    std::copy_n(indices, std::min(kLanes, columns - column), y + column);
  }
}

ArgColumnsKernel choose(DType dtype) {
  switch (dtype) {
    case DType::kFloat32: return arg_columns<float>;
    case DType::kInt8: return arg_columns<int8_t>;
    case DType::kUInt8: return arg_columns<uint8_t>;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {
ArgColumnsKernel arg_columns_kernel(DType dtype) { return TERCEL_DISPATCH(choose(dtype)); }
}  // namespace tercel::kernels
#endif
