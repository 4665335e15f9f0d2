#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (x) -> the same bytes as elements of another type. A narrower type adds a last axis for the parts of an element, and
// a wider one takes that axis away: complex64 [...] and float32 [..., 2] become each other. As bool, any byte but 0 is
// true.
struct Bitcast {
  DType to = DType::kFloat32;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
