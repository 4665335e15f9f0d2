// Reverse-mode differentiation, from graph to graph.
#pragma once

#include <span>

#include "ir/graph.h"

namespace tercel::train {

// The same graph, with further outputs: for each of these inputs, the gradient of the sum of the first output's
// elements. All shapes are static, and the inputs are float32.
ir::Graph differentiate(const ir::Graph& graph, std::span<const size_t> inputs);

// Throws an Error of kind kUnsupported that names each operator between those inputs and the first output that has no
// gradient. Shapes may be open.
void expect_gradients(const ir::Graph& graph, std::span<const size_t> inputs);

}  // namespace tercel::train
