#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (floats [..., n, n]) -> [...]
struct Determinant {
  std::string describe() const { return "determinant"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
