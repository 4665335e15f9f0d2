// The arithmetic of convolutions and matrix products, on floats or on quantized integers.
#pragma once

#include "formats/onnx/context.h"

namespace tercel::formats::onnx {

// What is multiplied. Factors without zero points are plain numbers. With them the sums are int32, which the factors'
// scales, if any, turn into floats, or those of `result` into its integers.
struct Product {
  Quantized x;
  Quantized weights;                // Parameters that are not scalars go with the result's channels.
  ir::ValueId bias = ir::kNoValue;  // Integers are added to the sums, and floats to what they stand for.
  Quantized result;
};

// A float operator's product: of integers, if both factors were dequantized from 8 bits in a way that sums allow.
// The result's channels lie along `channel_axis` of the weights.
Product product_of(Context& c, ir::ValueId x, ir::ValueId weights, ir::ValueId bias, int channel_axis);

// `op` is a Conv, ConvTranspose or MatMul, and the factors are laid out for it.
ir::ValueId add_product(Context& c, const ir::Op& op, Product product, ir::ValueId size = ir::kNoValue);

// The integers `to` for the floats `x`, straight from the sums, if `x` is a product of integers that only biases,
// clamps, transposes and reshapes have followed. Otherwise kNoValue.
ir::ValueId requantize_product(Context& c, ir::ValueId x, const Quantized& to);

}  // namespace tercel::formats::onnx
