#include "passes/wanted_orders.h"

#include "passes/reordered.h"

namespace tercel::passes {
namespace {

bool is_dense_layer(const ir::Graph& graph, const Node& node) {
  return node.op.is<ir::MatMul>() && graph[node.input(1)].constant && graph[node.input(1)].rank() == 2;
}

// The order that `node` asks of its operand `index`, given what is asked of its result.
std::optional<Shape> order_asked(const ir::Graph& graph, const Node& node, size_t index, const Wanted& result) {
  const int rank = graph[node.input(index)].rank();
  if (const auto* transpose = node.op.as<ir::Transpose>()) {
    return result.order ? std::optional(permute(transpose->permutation, *result.order)) : std::nullopt;
  }
  if (index < aligned_operands(graph, node)) {
    // What a reduction leaves is cheap to transpose.
    if (node.op.is<ir::Reduce, ir::ArgReduce>()) return std::nullopt;
    if (rank == graph[node.output()].rank()) return result.order;
  } else if (index == 0) {
    if (node.op.is<ir::ShapeOf>() || as_indexing(graph, node) != nullptr) return std::nullopt;
    const bool leads_on = !result.order || result.is_transposed() || result.dense_reader != nullptr;
    if (node.op.is<ir::Reshape>() && leads_on) return std::nullopt;
  }
  return identity_permutation(rank);
}

}  // namespace

const ir::Gather* as_indexing(const ir::Graph& graph, const Node& node) {
  const auto* gather = node.op.as<ir::Gather>();
  return gather != nullptr && graph[node.input(1)].rank() == 0 ? gather : nullptr;
}

std::vector<Wanted> find_wanted_orders(const ir::Graph& graph, const Rewriter& r) {
  std::vector<Wanted> wanted(graph.values.size());
  for (const ir::Port& port : graph.outputs) wanted[port.value].order = identity_permutation(graph[port.value].rank());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!r.is_live(*node)) continue;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const ValueId id = node->inputs[i];
      if (id == kNoValue || graph[id].constant) continue;
      // Where readers disagree, one transpose is made either way. A convolution's order is the better to work in.
      const std::optional<Shape> order = order_asked(graph, *node, i, wanted[node->output()]);
      if (order && !wanted[id].is_transposed()) wanted[id].order = order;
      if (i == 0 && r.use_count(id) == 1 && is_dense_layer(graph, *node)) wanted[id].dense_reader = &*node;
    }
  }
  return wanted;
}

}  // namespace tercel::passes
