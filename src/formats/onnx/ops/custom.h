#pragma once

#include "formats/onnx/scope.h"
#include "tercel/custom.h"

namespace tercel::formats::onnx {

// Each result has the type that `graph` declares for it, or else the element type and rank of the first input.
ir::ValueIds lower_custom(const proto::Node& node, const CustomOperator& function, const proto::Graph& graph,
                          Scope& scope, Constants& constants);

}  // namespace tercel::formats::onnx
