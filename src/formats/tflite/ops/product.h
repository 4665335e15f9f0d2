// The arithmetic of convolutions and matrix products: float, quantized or hybrid.
#pragma once

#include <variant>

#include "formats/tflite/context.h"

namespace tercel::formats::tflite {

using Product = std::variant<ir::Conv, ir::ConvTranspose, ir::MatMul>;

// What sets TFLite's kernels for one operator apart from the others'.
struct ProductRules {
  size_t x_input = 0;  // The weights are input 1.
  size_t bias_input = 2;
  int channel_axis = 0;  // Of the weights as they are stored.
  schema::Activation activation = schema::Activation::NONE;
  // For int16 x, unless the bias decides.
  DType wide_sums = DType::kInt64;
  // Whether int8 weights with one scale are treated as uint8 ones always are: they may have a zero point, and their
  // scale is multiplied by x's in float32.
  bool legacy_int8 = false;
  // Whether an int32 output is the sums as they are.
  bool gives_sums = false;
  // Whether float x gets a zero point when it is quantized for quantized weights.
  bool asymmetric = false;
};

// The product of `operands`, which are the inputs in the IR's order and layout, with its fused activation.
ir::ValueId add_product(Context& c, const Product& product, ir::ValueIds operands, const ProductRules& rules);

// The quantization of input `index`, which has one scale or one for each index of `channel_axis`. Throws otherwise.
Quantization weight_quantization(const Context& c, size_t index, int channel_axis);

}  // namespace tercel::formats::tflite
