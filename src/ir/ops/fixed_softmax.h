// Softmax along the last axis of quantized integers. The tables have an entry for each distance that an element can
// have from the greatest of its row, and so hold all that depends on the input's scale.
#pragma once

#include <vector>

#include "ir/op.h"

namespace tercel::ir {

// (x of 8 bits) -> `to`, of 8 or 16 bits, whose whole range stands for [0, 1).
struct FixedSoftmax {
  // The exponentials lose this many bits before they are summed.
  static constexpr int kSumShift = 12;

  DType to = DType::kInt8;
  std::vector<int32_t> exponentials;  // With 31 bits of fraction.

  std::string describe() const { return "fixed_softmax"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

// (x of 8 bits) -> the same type, whose greatest value stands for 0 and whose step is 1/16.
struct FixedLogSoftmax {
  std::vector<int32_t> exponentials;  // As FixedSoftmax's.
  std::vector<int32_t> logits;        // Their logarithms, with 26 bits of fraction.

  std::string describe() const { return "fixed_log_softmax"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

// (int16 x) -> int16. The result and both tables have 15 bits of fraction.
struct ShortSoftmax {
  std::vector<int16_t> exponentials;
  std::vector<int16_t> reciprocals;  // Knots for `interpolate_knots`: the range of int16 stands for [1, 2).

  std::string describe() const { return "short_softmax"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
