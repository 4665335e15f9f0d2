#pragma once

#include <vector>

#include "ir/op.h"

namespace tercel::ir {

// (x) -> x without the slices along `axis` that repeat an earlier one, and three int64 lists: where in x each of those
// left first occurs, which of them each slice of x is, and how often each occurs. All NaNs count as one value.
struct Unique {
  enum Result : uint8_t { kValues, kFirstIndices, kInverseIndices, kCounts };

  int axis = 0;
  bool sorted = false;  // Ascending, or else in order of first appearance.

  std::string describe() const;
  std::vector<TensorType> infer(const Operands& in) const;
  std::vector<Tensor> run(std::span<const Tensor> operands, const RunGraph& run_graph) const;
};

}  // namespace tercel::ir
