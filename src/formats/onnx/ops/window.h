#pragma once

#include "formats/onnx/context.h"

namespace tercel::formats::onnx {

// The attributes that convolution and pooling share: auto_pad, pads, strides and dilations.
ir::Window read_window(Context& c, int spatial_rank);

}  // namespace tercel::formats::onnx
