#pragma once

#include <functional>

#include "formats/onnx/scope.h"

namespace tercel::formats::onnx {

// Returns the results of `lower` for the node. Where it computes on 16-bit floats, it is made to do so in float32, and
// the next operator starts from the result before it was rounded. This is what ONNX Runtime does on the CPU.
// It leaves nodes behind that nothing needs.
ir::ValueIds lower_in_full_precision(const proto::Node& node, Scope& scope,
                                     const std::function<ir::ValueIds(Scope&)>& lower);

}  // namespace tercel::formats::onnx
