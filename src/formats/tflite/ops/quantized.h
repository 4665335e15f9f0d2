// The quantized forms of the operators that are not linear, with the arithmetic of TFLite's reference kernels. That
// includes which quotients of scales are taken in float and which in double.
#pragma once

#include <optional>

#include "formats/tflite/lowering.h"

namespace tercel::formats::tflite::quantized {

// quantized_arithmetic.cc
ir::ValueId quantize(Context& c);
ir::ValueId dequantize(Context& c);
ir::ValueId fake_quant(Context& c);
ir::ValueId add(Context& c);
ir::ValueId sub(Context& c);
ir::ValueId mul(Context& c);
ir::ValueId div(Context& c);
ir::ValueId prelu(Context& c);
ir::ValueId squared_difference(Context& c);
// An input on a scale that it shares with the other one.
ir::ValueId comparable_input(Context& c, size_t index);

// quantized_functions.cc
ir::ValueId abs(Context& c);
ir::ValueId elu(Context& c);
ir::ValueId exp(Context& c);
ir::ValueId gelu(Context& c);
ir::ValueId hard_swish(Context& c);
ir::ValueId leaky_relu(Context& c);
ir::ValueId log(Context& c);
ir::ValueId logistic(Context& c);
ir::ValueId rsqrt(Context& c);
ir::ValueId tanh(Context& c);
ir::ValueId clamp(Context& c, float low, float high);

// quantized_reduce.cc
ir::ValueId l2_normalization(Context& c);
ir::ValueId log_softmax(Context& c);
ir::ValueId mean(Context& c);
ir::ValueId product(Context& c);
ir::ValueId softmax(Context& c);
ir::ValueId sum(Context& c);

// The type of the first input, which must be uint8 or int8, or else int16 if `bits` allows it.
inline DType input_dtype(Context& c, size_t bits = 16) {
  const DType dtype = c.b[c.input(0)].dtype();
  const bool suits = dtype == DType::kUInt8 || dtype == DType::kInt8 || (dtype == DType::kInt16 && bits == 16);
  if (!suits) unsupported("quantized ", dtype, " tensors");
  return dtype;
}

// The exponent of a scale that is a power of two, or within 0.07% of one.
std::optional<int> exponent_of(float scale);

}  // namespace tercel::formats::tflite::quantized
