// MNN's own int8 arithmetic: float multipliers, and ties away from zero.
#pragma once

#include "formats/common/fixed_arithmetic.h"
#include "formats/mnn/context.h"

namespace tercel::formats::mnn {

// What the int8 of a tensor stand for, and which of them it may have.
struct Steps {
  Affine affine;
  IntegerRange bounds{-128, 127};
};

ir::ValueId quantized(ir::Builder& b, ir::ValueId x, const Steps& steps);
ir::ValueId dequantized(ir::Builder& b, ir::ValueId x, Affine affine);

// A Convolution2D with integer weights. A float input is quantized first, and then gives a float result.
ir::ValueId int8_convolution(Context& c, const Steps& from, const Steps& to);

// A TfQuantizedConv2D.
ir::ValueIds quantized_convolution(Context& c);

}  // namespace tercel::formats::mnn
