#pragma once

#include <vector>

#include "passes/rewriter.h"

namespace tercel::passes {

// What the readers of a value ask of the order in which it is held.
struct Wanted {
  // Enough to tell whether readers agree, and few enough to keep the work for each node constant.
  static constexpr size_t kMaxOrders = 4;

  // Those that some reader needs, directly or further on. None if any will do.
  std::vector<Shape> orders;
  // Whether its only use is to be multiplied by a constant matrix.
  bool feeds_dense_layer = false;

  void add(const Shape& order);
  // The first of the orders that is not the value's own, or null.
  const Shape* transposed() const;
};

// For each value of the graph that `r` rewrites, found by one sweep from the outputs.
std::vector<Wanted> find_wanted_orders(const ir::Graph& graph, const Rewriter& r);

// A Gather that takes one position along an axis, and drops the axis.
const ir::Gather* as_indexing(const ir::Graph& graph, const Node& node);

}  // namespace tercel::passes
