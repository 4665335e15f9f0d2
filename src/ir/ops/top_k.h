#pragma once

#include <vector>

#include "ir/op.h"

namespace tercel::ir {

// (x, k with one element) -> the k greatest or least elements along `axis`, best first, and their int64 indices.
// Equals keep their order, and NaN is greater than everything else.
struct TopK {
  enum Result : uint8_t { kValues, kIndices };

  int axis = 0;
  bool greatest = true;

  static constexpr uint32_t kShapeOperands = kOperandSet<1>;
  std::string describe() const;
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
