// Operators on quantized integers with the arithmetic of TFLite's reference kernels, which other formats took over.
#pragma once

#include <functional>

#include "ir/ops/fixed_softmax.h"
#include "ir/ops/quantized.h"

namespace tercel::formats {

using Affine = ir::QuantizedBinary::Affine;

inline Rescale rescale(int32_t input_zero, double multiplier, int32_t output_zero, IntegerRange bounds) {
  return {.multipliers = {multiplier},
          .input_zero = input_zero,
          .output_zero = output_zero,
          .low = bounds.low,
          .high = bounds.high};
}

// The integers of `dtype` that stand for the reals from `low` to `high`, which may be infinite.
IntegerRange integers_between(float low, float high, DType dtype, Affine affine);

// Takes both operands to the finer scale `unit` / 2^left_shift, where `unit` is twice the coarser of theirs.
ir::FixedBinary on_common_scale(BinaryKind kind, DType to, Affine a, Affine b, int left_shift, double& unit);
// For kAdd and kSub.
ir::FixedBinary fixed_sum(BinaryKind kind, DType dtype, Affine a, Affine b, Affine result, IntegerRange bounds);

// `function` takes a value of `dtype`, and gives the result before it saturates.
ir::Table integer_table(DType dtype, const std::function<int64_t(int32_t)>& function);
// The real function's values, rounded.
ir::Table rounded_table(DType dtype, Affine x, Affine result, const std::function<float(float)>& function);
// Takes a uint8 part of a concatenation to the result's scale.
ir::Table rescaling_table(Affine part, Affine result);

// For each distance of an 8-bit element from the greatest. Those that might leave the range of Q5 count for nothing.
ir::FixedLogSoftmax exponentials_of(float scale, float beta);

}  // namespace tercel::formats
