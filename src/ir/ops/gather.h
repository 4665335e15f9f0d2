// Operators that pick elements by index. A negative index counts from the end; one out of range is an error.
#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (x, indices) -> x's axes before `axis`, then the indices' after the first `batch_dims`, then the rest of x's.
// The first `batch_dims` axes of both go together.
struct Gather {
  int axis = 0;
  int batch_dims = 0;

  static constexpr uint32_t kMovedOperands = kOperandSet<0>;
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

// (x, indices [..., depth]) -> the indices' axes but the last, then x's after the first `batch_dims` + depth.
struct GatherNd {
  int batch_dims = 0;

  static constexpr uint32_t kMovedOperands = kOperandSet<0>;
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
