#pragma once

#include "ir/op.h"
#include "ir/plain/random.h"

namespace tercel::ir {

// (shape, integer counters) -> float64 draws. They are a function of the seed, the counters and their own position, so
// the operator has no state: whoever wants fresh draws changes a counter. Not for cryptography.
struct Random {
  using Distribution = plain::Distribution;

  Distribution distribution = Distribution::kUniform;
  uint64_t seed = 0;

  static constexpr uint32_t kShapeOperands = kOperandSet<0>;
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
