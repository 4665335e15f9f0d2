// A graph in Graphviz's language.
#pragma once

#include <string>

#include "ir/graph.h"

namespace tercel::tools {

// A box for each operator of the source file, with its weights, and edges that are labelled with their types.
std::string dot_text(const ir::Graph& graph);

}  // namespace tercel::tools
