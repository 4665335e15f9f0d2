#pragma once

#include <vector>

#include "ir/op.h"

namespace tercel::ir {

// (x) -> int64 [count, rank], the positions of the elements that are not zero, in row-major order.
struct NonZero {
  std::string describe() const { return "nonzero"; }
  TensorType infer(const Operands& in) const;
  std::vector<Tensor> run(std::span<const Tensor> operands, const RunGraph& run_graph) const;
};

}  // namespace tercel::ir
