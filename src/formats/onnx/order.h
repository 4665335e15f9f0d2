#pragma once

#include <vector>

#include "formats/onnx/proto.h"

namespace tercel::formats::onnx {

// The nodes, each after those whose outputs it reads: in the file's own order if that will do. Throws for a cycle.
std::vector<const proto::Node*> topological_order(const proto::Graph& graph);

}  // namespace tercel::formats::onnx
