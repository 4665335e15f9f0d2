#pragma once

#include "ir/op.h"
#include "ir/plain/scatter.h"

namespace tercel::ir {

// (x, indices [..., depth], updates) -> x with the slices that GatherNd would pick replaced by the updates, or combined
// with them. The updates have the shape of that pick, and are applied in order. A negative index counts from the end;
// one out of range is an error. For bool, kAdd and kMax are "or", and kMul and kMin are "and".
struct ScatterNd {
  using Reduction = plain::Reduction;

  Reduction reduction = Reduction::kNone;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
