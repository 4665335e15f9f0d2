// Rewrites that keep a graph's answers: integers exactly, floats within rounding.
#pragma once

#include <span>

#include "ir/graph.h"

namespace tercel::passes {

// Runs all passes until none finds more to do. Shapes may be open.
ir::Graph optimize(const ir::Graph& graph);

// The same for a graph that is to be written: it keeps Quantize and Dequantize, and merges no convolutions.
ir::Graph simplify(const ir::Graph& graph);

// Only folds constants, and removes operators that do nothing.
ir::Graph tidy(const ir::Graph& graph);

// An optimised graph, typed for these inputs and optimised again. An input whose `known` is set is pinned to those
// contents: its readers get a constant, though it stays an input. Weights remain the constants that they were, so what
// has been packed from them serves every specialisation.
//
// Throws what a shape rule throws, after the origin of its node.
ir::Graph specialize(const ir::Graph& graph, std::span<const ir::Value> inputs);

}  // namespace tercel::passes
