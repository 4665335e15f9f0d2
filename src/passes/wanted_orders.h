#pragma once

#include <optional>
#include <vector>

#include "passes/rewriter.h"

namespace tercel::passes {

// What the readers of a value ask of the order in which it is held.
struct Wanted {
  // The order that saves a transpose further on, or else the value's own. Nothing if any will do.
  std::optional<Shape> order;
  // The only reader, if that is a product of the value with a constant matrix.
  const Node* dense_reader = nullptr;

  bool is_transposed() const { return order && !is_identity(*order); }
};

// For each value of the graph that `r` rewrites, found by one sweep from the outputs.
std::vector<Wanted> find_wanted_orders(const ir::Graph& graph, const Rewriter& r);

// A Gather that takes one position along an axis, and drops the axis.
const ir::Gather* as_indexing(const ir::Graph& graph, const Node& node);

}  // namespace tercel::passes
