#pragma once

#include "formats/common/windows.h"
#include "formats/onnx/ops/inputs.h"

namespace tercel::formats::onnx {

// The attributes that convolution and pooling share: auto_pad, pads, strides and dilations.
ir::Window read_window(Context& c, int spatial_rank);

// A convolution's weights, whose shape the attribute kernel_shape may repeat.
ir::ValueId read_weights(Context& c, size_t index);

}  // namespace tercel::formats::onnx
