// Reductions of quantized integers whose rescaling depends on the elements or on their number.
#pragma once

#include "base/rescale.h"
#include "ir/op.h"

namespace tercel::ir {

// (int32 sums, the number of elements in each) -> `to`: the quantized sums or means. Over no elements they are 0.
// A mean divides the multiplier's mantissa, which may then lack its top bit, as that of a Rescale never does.
struct RescaleSums {
  DType to = DType::kInt8;
  bool mean = false;
  double multiplier = 1;
  int32_t input_zero = 0;  // Of each element.
  int32_t output_zero = 0;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;

  // For sums of `count` elements.
  FixedPoint factor(int64_t count) const;
};

// (x, axes) -> x's type, shaped as by Reduce. Each factor takes an equal share of the rescaling, so that the product
// stays in range.
struct FixedProduct {
  float input_scale = 1;
  int32_t input_zero = 0;
  float output_scale = 1;
  int32_t output_zero = 0;

  static constexpr uint32_t kShapeOperands = kOperandSet<1>;
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;

  // The share of each of `count` factors.
  FixedPoint factor(int64_t count) const;
};

// (x of 8 bits) -> x's type: each row of x - input_zero along the last axis, scaled to the length 128, around the
// middle of the type's range. Of that factor, 2^left_shift is applied first, and the rest as a part of the exponent.
struct FixedL2Normalize {
  static constexpr int kLengthBits = 7;

  int32_t input_zero = 0;
  int left_shift = 0;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
