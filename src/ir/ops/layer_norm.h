#pragma once

#include "ir/op.h"

namespace tercel::ir {

// Layer or RMS normalisation over the axes from `axis` on.
// (x, scale?, shift?) -> d / sqrt(mean(d^2) + epsilon) * scale + shift, where d is x, less its mean if `centred`.
// The scale and the shift are lists, with an entry for each element of those axes.
struct LayerNorm {
  int axis = 0;
  float epsilon = 0;
  bool centred = true;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
