#pragma once

#include <optional>

#include "passes/rules.h"

namespace tercel::passes {

// Moves transposes towards the outputs until they cancel, merge or meet an operator that needs them done. Gives nothing
// if none can move, or if the graph would move more data than it did.
std::optional<ir::Graph> sink_transposes(const ir::Graph& graph, Weights weights);

}  // namespace tercel::passes
