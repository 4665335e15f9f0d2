// How operators run on tensors whose axes are held in another order.
#pragma once

#include "passes/rewriter.h"

namespace tercel::passes {

// How many of a node's first operands have axes that correspond to its result's, so that it can run on all of them in
// any one order and give its result in that order. 0 for a node that can't.
size_t aligned_operands(const ir::Graph& graph, const Node& node);

// Adds the form of such a node for `order`. The aligned ones of `inputs` are held in it already.
ValueId add_reordered(Rewriter& r, const ir::Op& op, ValueIds inputs, const Shape& order);

}  // namespace tercel::passes
