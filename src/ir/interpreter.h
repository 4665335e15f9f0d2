#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace tercel::ir {

// Told of each node once it has been evaluated, with the operands that it had.
using NodeObserver = std::function<void(const Node& node, const Operands& in, const std::vector<Tensor>& results)>;

// Runs the reference kernels one after the other. The inputs must fit the graph's. The results share no memory with
// the inputs or the constants.
std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs, const NodeObserver& observer = {});

}  // namespace tercel::ir
