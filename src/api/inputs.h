#pragma once

#include <span>
#include <string_view>

#include "ir/graph.h"

namespace tercel {

// Throws an Error of kind kInvalidInput, saying what was expected and what came, unless the tensors have the count,
// types and fixed dimensions of these inputs of the graph. Allocates nothing otherwise.
void check_inputs(const ir::Graph& graph, std::span<const ir::Port> ports, std::span<const Tensor> inputs);

}  // namespace tercel
