#include "passes/wanted_orders.h"

#include <algorithm>

#include "passes/reordered.h"

namespace tercel::passes {
namespace {

bool is_dense_layer(const ir::Graph& graph, const Node& node) {
  return node.op.is<ir::MatMul>() && graph[node.input(1)].constant && graph[node.input(1)].rank() == 2;
}

// The orders that `node` asks of its operand `index`, given what is asked of its result.
std::vector<Shape> orders_asked(const ir::Graph& graph, const Node& node, size_t index, const Wanted& result) {
  const int rank = graph[node.input(index)].rank();
  if (const auto* transpose = node.op.as<ir::Transpose>()) {
    std::vector<Shape> orders = result.orders;
    for (Shape& order : orders) order = permute(transpose->permutation, order);
    return orders;
  }
  if (index < aligned_operands(graph, node)) {
    // What a reduction leaves is cheap to transpose.
    if (node.op.is<ir::Reduce, ir::ArgReduce>()) return {};
    if (rank == graph[node.output()].rank()) return result.orders;
  } else if (index == 0) {
    if (node.op.is<ir::ShapeOf>() || as_indexing(graph, node) != nullptr) return {};
    const bool leads_on = result.orders.empty() || result.transposed() != nullptr || result.feeds_dense_layer;
    if (node.op.is<ir::Reshape>() && leads_on) return {};
  }
  return {identity_permutation(rank)};
}

}  // namespace

void Wanted::add(const Shape& order) {
  if (orders.size() < kMaxOrders && std::ranges::count(orders, order) == 0) orders.push_back(order);
}

const Shape* Wanted::transposed() const {
  const auto found = std::ranges::find_if_not(orders, is_identity);
  return found == orders.end() ? nullptr : &*found;
}

const ir::Gather* as_indexing(const ir::Graph& graph, const Node& node) {
  const auto* gather = node.op.as<ir::Gather>();
  return gather != nullptr && graph[node.input(1)].rank() == 0 ? gather : nullptr;
}

std::vector<Wanted> find_wanted_orders(const ir::Graph& graph, const Rewriter& r) {
  std::vector<Wanted> wanted(graph.values.size());
  for (const ir::Port& port : graph.outputs) wanted[port.value].add(identity_permutation(graph[port.value].rank()));
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!r.is_live(*node)) continue;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const ValueId id = node->inputs[i];
      if (id == kNoValue || graph[id].constant) continue;
      for (const Shape& order : orders_asked(graph, *node, i, wanted[node->output()])) wanted[id].add(order);
      wanted[id].feeds_dense_layer = i == 0 && r.use_count(id) == 1 && is_dense_layer(graph, *node);
    }
  }
  return wanted;
}

}  // namespace tercel::passes
