#include "kernels/binary.h"

#define HWY_TARGET_INCLUDE "kernels/binary.cc"
#include "kernels/each_target.h"
#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tercel::kernels::HWY_NAMESPACE {
namespace {

using enum BinaryKind;

template <BinaryKind kKind>
HWY_INLINE Floats calculate(Floats a, Floats b) {
  switch (kKind) {
    case kAdd: return hn::Add(a, b);
    case kSub: return hn::Sub(a, b);
    case kMul: return hn::Mul(a, b);
    case kDiv: return hn::Div(a, b);
    case kMax: return maximum(a, b);
    case kMin: return minimum(a, b);
    default: return hn::IfThenElse(is_negative(a), hn::Mul(a, b), a);
  }
}

template <BinaryKind kKind>
HWY_INLINE auto compare(Floats a, Floats b) {
  const auto holds = kKind == kEqual ? hn::Eq(a, b) : kKind == kLess ? hn::Lt(a, b) : hn::Le(a, b);
  return hn::DemoteTo(LaneTag<uint8_t>(), hn::IfThenElseZero(hn::RebindMask(LaneTag<int32_t>(), holds), splat(1)));
}

template <class T>
HWY_INLINE const T* row_of(const ElementwiseBlock::Operand& operand, int64_t row) {
  return static_cast<const T*>(operand.data) + row * operand.row_stride;
}

template <BinaryKind kKind, bool kRepeatsA, bool kRepeatsB>
HWY_INLINE void binary_rows(const ElementwiseBlock block) {
  constexpr bool kCompares = kKind >= kEqual;
  auto* y = static_cast<std::conditional_t<kCompares, uint8_t, float>*>(block.result);
  const Floats low = splat(block.low);
  const Floats high = splat(block.high);
  for (int64_t row = 0; row < block.rows; ++row, y += block.length) {
    const float* const a = row_of<float>(block.operands[0], row);
    const float* const b = row_of<float>(block.operands[1], row);
    const Floats repeated = splat(kRepeatsA ? *a : *b);
    for_each_vector(block.length, [=](int64_t i, auto access) TERCEL_LAMBDA {
      const Floats left = kRepeatsA ? repeated : access.load(a + i);
      const Floats right = kRepeatsB ? repeated : access.load(b + i);
      if constexpr (kCompares) {
        access.store(compare<kKind>(left, right), y + i);
      } else {
        access.store(clamp(calculate<kKind>(left, right), low, high), y + i);
      }
    });
  }
}

template <BinaryKind kKind>
void binary(const ElementwiseBlock& block) {
  if (block.operands[0].step == 0) return binary_rows<kKind, true, false>(block);
  if (block.operands[1].step == 0) return binary_rows<kKind, false, true>(block);
  binary_rows<kKind, false, false>(block);
}

BlockKernel find_binary(BinaryKind kind) {
  switch (kind) {
    case kAdd: return binary<kAdd>;
    case kSub: return binary<kSub>;
    case kMul: return binary<kMul>;
    case kDiv: return binary<kDiv>;
    case kMax: return binary<kMax>;
    case kMin: return binary<kMin>;
    case kPRelu: return binary<kPRelu>;
    case kEqual: return binary<kEqual>;
    case kLess: return binary<kLess>;
    case kLessEqual: return binary<kLessEqual>;
    default: return nullptr;
  }
}

template <BinaryKind kKind>
void integer_binary(const ElementwiseBlock& given) {
  const ElementwiseBlock block = given;
  auto* y = static_cast<int32_t*>(block.result);
  for (int64_t row = 0; row < block.rows; ++row, y += block.length) {
    for_each_vector(block.length, [&](int64_t i, auto access) TERCEL_LAMBDA {
      const auto read = [&](const ElementwiseBlock::Operand& operand) TERCEL_LAMBDA {
        const int32_t* const x = row_of<int32_t>(operand, row);
        return operand.step == 0 ? splat(*x) : access.load(x + i);
      };
      const auto a = read(block.operands[0]);
      const auto b = read(block.operands[1]);
      access.store(kKind == kAdd ? hn::Add(a, b) : kKind == kSub ? hn::Sub(a, b) : hn::Mul(a, b), y + i);
    });
  }
}

BlockKernel find_integer_binary(BinaryKind kind) {
  return kind == kAdd   ? integer_binary<kAdd>
         : kind == kSub ? integer_binary<kSub>
         : kind == kMul ? integer_binary<kMul>
                        : nullptr;
}

void select(const ElementwiseBlock& given) {
  const ElementwiseBlock block = given;
  const LaneTag<uint32_t> words;
  auto* y = static_cast<uint32_t*>(block.result);
  for (int64_t row = 0; row < block.rows; ++row, y += block.length) {
    for_each_vector(block.length, [&](int64_t i, auto access) TERCEL_LAMBDA {
      const auto read = [&]<class T>(const ElementwiseBlock::Operand& operand, T /*element*/) TERCEL_LAMBDA {
        const T* const x = row_of<T>(operand, row);
        return operand.step == 0 ? hn::Set(LaneTag<T>(), *x) : access.load(x + i);
      };
      const auto is_false = hn::Eq(hn::PromoteTo(words, read(block.operands[0], uint8_t())), hn::Zero(words));
      access.store(hn::IfThenElse(is_false, read(block.operands[2], 0U), read(block.operands[1], 0U)), y + i);
    });
  }
}

}  // namespace
}  // namespace tercel::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tercel::kernels {

BlockKernel binary_kernel(BinaryKind kind) { return TERCEL_DISPATCH(find_binary(kind)); }
BlockKernel int32_binary_kernel(BinaryKind kind) { return TERCEL_DISPATCH(find_integer_binary(kind)); }
BlockKernel select_kernel() { return TERCEL_DISPATCH(select); }

}  // namespace tercel::kernels
#endif
