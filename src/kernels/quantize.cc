#include "kernels/quantize.h"

#include <limits>

#define HWY_TARGET_INCLUDE "kernels/quantize.cc"
#include "kernels/each_target.h"
#include "kernels/requantize-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

// One row of an operand, as floats or int32.
template <class T>
class Row {
 public:
  HWY_INLINE Row(const ElementwiseBlock::Operand& operand, int64_t row)
      : data_(static_cast<const T*>(operand.data) + row * operand.row_stride),
        repeats_(operand.step == 0),
        first_(splat<Wide>(*data_)) {}

  template <class Access>
  HWY_INLINE auto operator()(int64_t i, Access access) const {
    if constexpr (std::is_same_v<T, float>) {
      return repeats_ ? first_ : access.load(data_ + i);
    } else {
      return repeats_ ? first_ : hn::PromoteTo(kInt32s, access.load(data_ + i));
    }
  }

 private:
  using Wide = std::conditional_t<std::is_same_v<T, float>, float, int32_t>;

  const T* data_;
  bool repeats_;
  hn::Vec<hn::ScalableTag<Wide>> first_;
};

template <class From, class Quantized, class To, class Function>
HWY_INLINE void map_block(const ElementwiseBlock block, const Function& function) {
  auto* y = static_cast<To*>(block.result);
  for (int64_t row = 0; row < block.rows; ++row, y += block.length) {
    const Row<From> x(block.operands[0], row);
    const Row<float> scale(block.operands[1], row);
    const Row<Quantized> zero(block.operands[2], row);
    for_each_vector(block.length, [&](int64_t i, auto access) TERCEL_LAMBDA {
      access.store(function(x(i, access), scale(i, access), zero(i, access)), y + i);
    });
  }
}

// The usual case, four vectors at a time. Returns how many elements that covers.
template <class T, bool kTiesAway>
int64_t quantize_chunks(const float* x, float scale, T zero, T* y, int64_t count) {
  constexpr uint8_t kFlip = std::is_signed_v<T> ? 0x80 : 0;
  const Narrower narrow({.zero = static_cast<uint8_t>(zero ^ kFlip), .low = 0, .high = 255, .flip = kFlip});
  int64_t i = 0;
  for (; i + kChunk <= count; i += kChunk) {
    const auto part = [&](int64_t v) TERCEL_LAMBDA {
      const Floats steps = hn::Div(hn::LoadU(kFloats, x + i + v * kLanes), splat(scale));
      return round_to_integers<kTiesAway>(hn::IfThenZeroElse(hn::IsNaN(steps), steps));
    };
    hn::StoreU(in_vector_order(narrow(part(0), part(1), part(2), part(3))), kUInt8s, reinterpret_cast<uint8_t*>(y) + i);
  }
  return i;
}

template <class T, bool kTiesAway>
void quantize(const ElementwiseBlock& given) {
  ElementwiseBlock block = given;
  if constexpr (sizeof(T) == 1) {
    auto& [x, scale, zero] = block.operands;
    if (block.rows == 1 && x.step == 1 && scale.step == 0 && zero.step == 0) {
      const int64_t done =
          quantize_chunks<T, kTiesAway>(static_cast<const float*>(x.data), *static_cast<const float*>(scale.data),
                                        *static_cast<const T*>(zero.data), static_cast<T*>(block.result), block.length);
      if (done == block.length) return;
      x.data = static_cast<const float*>(x.data) + done;
      block.result = static_cast<T*>(block.result) + done;
      block.length -= done;
    }
  }
  // Beyond this, every zero point saturates. Within it, bytes narrow safely by way of int16.
  constexpr float kBound = 1 << (8 * sizeof(T));
  map_block<float, T, T>(block, [](Floats x, Floats scale, Int32s zero) TERCEL_LAMBDA {
    const Floats steps = hn::Div(x, scale);
    const Floats bounded = hn::IfThenZeroElse(hn::IsNaN(steps), clamp(steps, splat(-kBound), splat(kBound)));
    return hn::DemoteTo(LaneTag<T>(), hn::Add(round_to_integers<kTiesAway>(bounded), zero));
  });
}

template <class T>
void dequantize(const ElementwiseBlock& block) {
  map_block<T, T, float>(block, [](Int32s x, Floats scale, Int32s zero)
                                    TERCEL_LAMBDA { return hn::Mul(hn::ConvertTo(kFloats, hn::Sub(x, zero)), scale); });
}

template <class T>
BlockKernel choose_for(bool quantizes, Ties ties) {
  return !quantizes ? dequantize<T> : ties == Ties::kAway ? quantize<T, true> : quantize<T, false>;
}

BlockKernel choose(DType dtype, bool quantizes, Ties ties) {
  switch (dtype) {
    case DType::kInt8: return choose_for<int8_t>(quantizes, ties);
    case DType::kUInt8: return choose_for<uint8_t>(quantizes, ties);
    case DType::kInt16: return choose_for<int16_t>(quantizes, ties);
    case DType::kUInt16: return choose_for<uint16_t>(quantizes, ties);
    default: return nullptr;
  }
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

BlockKernel quantize_kernel(DType to, Ties ties) { return TERCEL_DISPATCH(choose(to, true, ties)); }
BlockKernel dequantize_kernel(DType from) { return TERCEL_DISPATCH(choose(from, false, Ties::kToEven)); }

}  // namespace tercel::kernels
#endif
