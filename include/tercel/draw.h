// Drawing a network. Link `tercel::tools` for it.
#pragma once

#include <filesystem>

#include "tercel/export.h"

namespace tercel {

/// Draws the model's main graph as `picture`, which appears whole or not at all. Its extension is .svg, for which
/// Graphviz's program `dot` must be on PATH, or .dot.
TERCEL_API void draw_graph(const std::filesystem::path& model, const std::filesystem::path& picture);

}  // namespace tercel
