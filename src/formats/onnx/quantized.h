#pragma once

#include "ir/builder.h"

namespace tercel::formats::onnx {

// Integers, and what they stand for. The scale and the zero point are scalars, or lists along `axis`.
struct Quantized {
  ir::ValueId values = ir::kNoValue;
  ir::ValueId scale = ir::kNoValue;
  ir::ValueId zero = ir::kNoValue;
  int axis = 0;
};

// The elements of a scale, zero point or bias if a few operators make them of constants, else null.
Tensor constant_contents(const ir::Builder& b, ir::ValueId id);

}  // namespace tercel::formats::onnx
