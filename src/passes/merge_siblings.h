#pragma once

#include <optional>

#include "ir/graph.h"

namespace tercel::passes {

// Float convolutions that read one value through the same window, and each fill only a part of a vector, become one
// whose result is sliced. Wider ones stay apart: they are bound by arithmetic, and slices would only add copies.
// Nothing if there are none.
std::optional<ir::Graph> merge_sibling_convolutions(const ir::Graph& graph);

}  // namespace tercel::passes
