#pragma once

#include <vector>

#include "formats/onnx/ops/term.h"

namespace tercel::formats::onnx {

// The attributes that convolution and pooling share: auto_pad, pads, strides and dilations.
ir::Window read_window(Context& c, int spatial_rank);

// A convolution's weights, whose shape the attribute kernel_shape may repeat.
ir::ValueId read_weights(Context& c, size_t index);

// Where the windows lie along each spatial axis, for operators that pick their elements one by one.
struct Windows {
  ir::ValueIds counts;        // How many there are, as lists of one.
  std::vector<Term> sources;  // The taps' positions, which broadcast to [counts..., taps...]. Padding is outside.
};

// `taps` and `sizes` are lists with an entry for each spatial axis.
Windows slide(const ir::Window& window, Term taps, Term sizes);

}  // namespace tercel::formats::onnx
