#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "ir/ops/elementwise.h"

namespace tercel::plan {

// Nodes that one kernel can compute without storing what lies between them: a head, then its epilogue.
//
//   result = activation(head + residual)
//
// A convolution or matrix product may have both parts, and a binary operator an activation. Only floats are fused.
struct Group {
  std::vector<const ir::Node*> nodes;
  ir::ValueId residual = ir::kNoValue;  // Of the head's own type and shape.
  std::optional<ir::Unary> activation;

  const ir::Node& head() const { return *nodes.front(); }
  ir::ValueId result() const { return nodes.back()->output(); }
};

// Every node of a graph with static shapes in one group, and the groups in an order in which they can run.
std::vector<Group> find_groups(const ir::Graph& graph);

}  // namespace tercel::plan
