#pragma once

#include <functional>
#include <optional>

#include "passes/rewriter.h"

namespace tercel::passes {

// The results of an old If whose condition is known, with its branch copied in its place.
std::optional<ValueIds> inline_known_branch(Rewriter& r, const Node& old_node);

// Optimises a graph for inputs of which some are constants.
using OptimizeGraph = std::function<ir::Graph(const ir::Graph& graph, std::span<const Value> inputs)>;

// The graph with its branches and loop bodies optimised, if it has any. Constants that they are given move into them.
std::optional<ir::Graph> optimize_subgraphs(const ir::Graph& graph, const OptimizeGraph& optimize);

// A specialised graph whose branches and loop bodies are specialised too, for the types of their operands. A loop stays
// as it is if a carried value changes its shape.
ir::Graph specialize_subgraphs(const ir::Graph& graph);

}  // namespace tercel::passes
