// Reading and checking the scales and zero points that an operator has among its inputs.
#pragma once

#include "formats/onnx/context.h"

namespace tercel::formats::onnx {

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";
inline constexpr size_t kNoInput = ~size_t{0};

// Input `values` with the inputs `scale` and `zero`. A parameter of one element becomes a scalar, and an absent zero
// point 0.
Quantized quantized_input(Context& c, size_t values, size_t scale, size_t zero);
inline Quantized quantized_input(Context& c, size_t first) { return quantized_input(c, first, first + 1, first + 2); }
// The scalars for the node's result, from input `scale` and the next. Without a zero point its type is `fallback`.
Quantized result_parameters(Context& c, size_t scale, DType fallback);

// Throws unless the parameters are scalars, or have up to `max_rank` axes and `count` entries along the last.
void check_count(const ir::Builder& b, const Quantized& x, const ir::Dim& count, int max_rank = 1);

// Tells callers what `x.values` stand for, if the parameters are constant.
void declare_quantization(ir::Builder& b, const Quantized& x);

// The two ends of an operator that is defined in floats, each with one scale.
ir::ValueId dequantized_input(Context& c, size_t first);
ir::ValueId quantized_result(Context& c, ir::ValueId y, size_t scale, DType fallback);

// As DynamicQuantizeLinear does it: to uint8, over the range of x and 0.
Quantized quantize_dynamically(ir::Builder& b, ir::ValueId x);

}  // namespace tercel::formats::onnx
