// What the integers of a TFLite tensor stand for.
#pragma once

#include "formats/common/fixed_arithmetic.h"
#include "formats/tflite/schema.h"

namespace tercel::formats::tflite {

// Whether the tensor's scales change what operators make of it. Converters also leave scales on floats, sizes and
// indices, where they mean nothing, and on biases, whose scale follows from those of the factors.
bool is_quantized(const schema::Tensor& tensor);

// Empty for a float tensor and for one without scales. Throws if the scales and zero points are impossible.
Quantization read_quantization(const schema::Tensor& tensor, DType dtype);

// Refuses weights with a zero point. Most of TFLite's kernels skip it, so no answer would agree with both the file and
// its runtime.
void expect_symmetric(const Quantization& weights);

// The integers that a fused activation leaves possible in a result.
IntegerRange activation_range(schema::Activation activation, DType dtype, Affine result);

}  // namespace tercel::formats::tflite
