#pragma once

#include <functional>

#include "ir/op.h"

namespace tercel::runtime {

// An operator whose reference kernel is fast, and takes each index of the first axis of all its operands and results
// on its own. Threads share those.
struct BySamples {
  ir::Op op;
  std::function<void(ir::Call&)> kernel;

  template <ir::Operator T>
  static BySamples of(const T& op) {
    return {op, [op](ir::Call& call) { op.evaluate(call); }};
  }

  std::string describe() const { return op.describe(); }
  std::vector<ir::TensorType> infer(const ir::Operands& in) const { return op.infer(in); }
  void evaluate(ir::Call& call) const { kernel(call); }
};

}  // namespace tercel::runtime
