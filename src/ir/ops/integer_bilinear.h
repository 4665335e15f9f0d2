#pragma once

#include "ir/op.h"
#include "ir/ops/resize.h"

namespace tercel::ir {

// (x [batch, height, width, C] of 8 or 16 bits, the new height and width) -> x's type.
struct IntegerBilinear {
  enum class Arithmetic {
    // The step between results is rounded to kFractionBits. The sum is exact, and rounded with ties away from zero.
    kFixed,
    // For uint8. Each of four pixels is multiplied by its row's weight and then its column's, in float32. They are
    // added
    // column by column, and rounded with ties up.
    kFloat,
  };
  static constexpr int kFractionBits = 10;

  Arithmetic arithmetic = Arithmetic::kFixed;
  Resize::Coordinates coordinates = Resize::Coordinates::kAsymmetric;  // Or kAlignCorners, or kHalfPixel.

  static constexpr uint32_t kShapeOperands = kOperandSet<1>;
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;

  // Beyond the edge, `low` and `high` are the same, and the weight may be negative.
  Resize::Sample sample(int64_t position, int64_t input, int64_t output) const;
};

}  // namespace tercel::ir
