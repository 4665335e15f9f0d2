#pragma once

#include <cstdint>
#include <span>

namespace tercel::kernels {

// What is the same for every line of a depthwise convolution's result.
struct DepthwiseShape {
  int64_t channels;
  int64_t input_width;
  int64_t output_width;
  int64_t taps_high;
  int64_t taps_wide;
  int64_t stride;
  int64_t dilation;
  int64_t pad_left;
};

// One line of results: y = clamp(bias + sum of taps + addend, low, high).
struct DepthwiseLine {
  // The input under each line of taps that isn't all padding. These are consecutive, from `first_tap_line` on.
  std::span<const float* const> x;
  int64_t first_tap_line;
  const float* weights;  // For each vector of channels: the bias, then every tap.
  float* y;
  const float* addend;  // Null, or laid out as y.
  float low;
  float high;
};

using DepthwiseKernel = void (*)(const DepthwiseShape& shape, const DepthwiseLine& line);

DepthwiseKernel depthwise_kernel(const DepthwiseShape& shape);

}  // namespace tercel::kernels
