#pragma once

#include <span>

#include "tercel/tensor.h"

namespace tercel::quantizer {

struct IntegerWeights {
  Tensor weights;  // int8, from -127 to 127.
  Quantization weight_quantization;
  Tensor bias;  // int32, in steps of the input's scale times the filter's.
  Quantization bias_quantization;
};

// Symmetric, with a scale for each index of `axis`. `bias` has as many entries.
IntegerWeights quantize_filters(const Tensor& weights, int axis, std::span<const float> bias, float input_scale);

}  // namespace tercel::quantizer
