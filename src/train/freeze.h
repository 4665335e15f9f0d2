// Layers by their names.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace tercel::train {

// The origins of the layers in `graph` that the patterns choose. A layer goes by the names of its operator, weights and
// result, also in the `source` that the graph was simplified from, and by their parts before a '/' or a '.'. Says which
// they are in `notes`. Throws if a pattern chooses none.
std::set<std::string> frozen_layers(const ir::Graph& source, const ir::Graph& graph,
                                    const std::vector<std::string>& patterns, std::vector<std::string>& notes);

// Throws if a layer that isn't frozen has weights that `parameters_of` passes over, as a recurrent one does.
void check_all_weights_train(const ir::Graph& graph, const std::set<std::string>& frozen);

}  // namespace tercel::train
