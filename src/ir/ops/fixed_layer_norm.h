#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (int16 x [..., N], int16 weights [N], int32 bias [N]) -> int16
// Each row is standardised to 10 bits of fraction, in which the bias is counted too:
//   saturate(round((standardised * weights + bias) / 2^10) * multiplier)
struct FixedLayerNorm {
  double multiplier = 1;
  int32_t fallback_variance = 1;  // For a row whose variance is below 1.

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
