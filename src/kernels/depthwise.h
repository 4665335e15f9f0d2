#pragma once

#include <cstdint>

namespace tercel::kernels {

// What is the same for every line of a depthwise convolution's result. Strides count elements.
struct DepthwiseShape {
  int64_t channels;
  int64_t input_width;
  int64_t output_width;
  int64_t taps_high;
  int64_t taps_wide;
  int64_t stride;
  int64_t dilation;
  int64_t pad_left;
  int64_t input_pixel_stride;
  int64_t output_pixel_stride;
  int64_t tap_line_stride;  // From the input under one line of taps to that under the next.
};

// One line of results: y = clamp(bias + sum of taps + addend, low, high).
struct DepthwiseLine {
  // The lines of taps [first_tap_line, first_tap_line + tap_lines) lie in the input, the first of them on `x`.
  const float* x;
  int64_t first_tap_line;
  int64_t tap_lines;
  const float* weights;  // For each vector of channels: the bias, then every tap.
  float* y;
  const float* addend;  // Null, or laid out as y.
  float low;
  float high;
};

using DepthwiseKernel = void (*)(const DepthwiseShape& shape, const DepthwiseLine& line);

DepthwiseKernel depthwise_kernel(const DepthwiseShape& shape);

}  // namespace tercel::kernels
