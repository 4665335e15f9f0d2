#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace tercel::passes {

// Given a graph for `batch` samples along the first axis of every input and output, one for any number of samples. Each
// sample gets the results that it had. The weights remain the constants that they were.
//
// Throws an Error of kind kUnsupported, which names the node, unless it is certain that samples never meet.
ir::Graph open_batch(const ir::Graph& graph, int64_t batch);

}  // namespace tercel::passes
