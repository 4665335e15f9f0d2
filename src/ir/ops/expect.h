#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (x, bool condition) -> x. The run fails with `complaint` unless every element of the condition is true.
// This is for formats that forbid what the IR's operators give a meaning, such as a negative index.
struct Expect {
  std::string complaint;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  Dims track(const Operands& in) const { return in[0].partly_known; }
};

}  // namespace tercel::ir
