#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/quantized.h"
#include "plan/attention.h"

namespace tercel::plan {

// Nodes that one kernel can compute without storing what lies between them. Only the last one's results are read
// outside the group. Most groups are a head and its epilogue:
//
//   result = activation(head + residual)
//
// A float convolution or matrix product may have both parts. The sums of an integer product take their requantization
// instead, and a cast of bytes to int32 takes the sum that follows it.
//
// An elementwise group is any expression of float unary and binary operators, in the graph's order. Each of its nodes
// gives as many elements as the last, so nothing is computed twice; operands from outside may broadcast.
struct Group {
  std::vector<const ir::Node*> nodes;
  ir::ValueId residual = ir::kNoValue;  // Of the head's own type and shape.
  std::optional<ir::Unary> activation;
  const ir::Requantize* requantize = nullptr;
  std::optional<Attention> attention;  // If set, it is all that the group is.

  const ir::Node& head() const { return *nodes.front(); }
  ir::ValueId result() const { return nodes.back()->output(); }
  bool is_elementwise() const;
};

// Every node of a graph with static shapes in one group, and the groups in an order in which they can run.
std::vector<Group> find_groups(const ir::Graph& graph);

}  // namespace tercel::plan
