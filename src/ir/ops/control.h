// Operators that run other code: graphs, or the user's. ir/nested.h builds the first two.
#pragma once

#include "ir/graph.h"
#include "tercel/custom.h"

namespace tercel::ir {

// (bool condition, the inputs of one branch..., those of the other...) -> the outputs of the branch that is taken.
// The branches agree in element types and ranks.
struct If {
  GraphPtr then_branch;
  GraphPtr else_branch;

  std::string describe() const { return "if"; }
  std::vector<TensorType> infer(const Operands& in) const;
  std::vector<Tensor> run(std::span<const Tensor> operands, const RunGraph& run_graph) const;

  // The index of the first operand of a branch.
  size_t first_operand(bool condition) const { return condition ? 1 : 1 + then_branch->inputs.size(); }
  const GraphPtr& branch(bool condition) const { return condition ? then_branch : else_branch; }
};

// (int64 trips, bool condition, carried..., fixed...) -> (carried..., stacked...)
// The body runs while the condition holds, at most `trips` times:
//   (int64 iteration, carried..., fixed...) -> (condition, carried..., items...)
// Each list of items is stacked along a new first axis.
struct Loop {
  static constexpr size_t kFirstCarried = 2;

  GraphPtr body;
  size_t carried = 0;

  std::string describe() const { return "loop"; }
  std::vector<TensorType> infer(const Operands& in) const;
  std::vector<Tensor> run(std::span<const Tensor> operands, const RunGraph& run_graph) const;
};

// (anything) -> `results`
struct Custom {
  std::string name;
  CustomOperator function;
  Attributes attributes;
  std::vector<TensorType> results;
  size_t operand_count = 0;  // With the absent ones at the end.

  std::string describe() const;
  std::vector<TensorType> infer(const Operands& /*in*/) const { return results; }
  std::vector<Tensor> run(std::span<const Tensor> operands, const RunGraph& run_graph) const;
};

}  // namespace tercel::ir
