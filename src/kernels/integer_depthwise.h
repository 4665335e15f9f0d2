#pragma once

#include <cstdint>
#include <span>

#include "kernels/integer_gemm.h"
#include "kernels/requantize.h"

namespace tercel::kernels {

// Lines of a depthwise convolution on bytes. Pixels and channels are one flat axis here, and each tap is the input at
// a fixed offset from its result. So any number of channels fills the vectors, but the input must have been laid out
// for it: with its padding, with a stride's phases apart, and with a vector to spare at the end.
struct IntegerDepthwise {
  const uint8_t* x;  // uint8 for pairs, kQuadInput for quads.
  int64_t x_line_stride;
  std::span<const int64_t> taps;  // In whole pairs or quads.
  int64_t lines;
  int64_t length;
  int64_t period;  // After which the weights repeat.
  // For each chunk of four vectors in the period: their biases, then their lanes of weights for each pair or quad.
  // Both these and the requantization's columns are in block order.
  const int32_t* weights;
  Requantization requantization;
  uint8_t* y;
};

using IntegerDepthwiseKernel = void (*)(const IntegerDepthwise& depthwise);

// Null if the target lacks these factors.
IntegerDepthwiseKernel integer_depthwise_kernel(Factors factors, Scaling scaling);

}  // namespace tercel::kernels
