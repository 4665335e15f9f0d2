#pragma once

#include "formats/onnx/context.h"
#include "formats/onnx/graph_reader.h"

namespace tercel::formats::onnx {

// An If whose branches each go on with `then`. Returns the results of that.
ir::ValueIds lower_if(Context& c, const Continuation& then);

}  // namespace tercel::formats::onnx
