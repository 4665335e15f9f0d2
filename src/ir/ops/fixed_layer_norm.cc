#include "ir/ops/fixed_layer_norm.h"

#include <algorithm>

#include "base/check.h"
#include "base/fixed_point.h"

namespace tercel::ir {

std::string FixedLayerNorm::describe() const {
  return text("fixed_layer_norm multiplier=", multiplier, " fallback_variance=", fallback_variance);
}

TensorType FixedLayerNorm::infer(const Operands& in) const {
  in.expect_at_most(3);
  Rescale{.multipliers = {multiplier}}.check(DType::kInt32);
  require(in[0].dtype() == DType::kInt16 && in[0].rank() >= 1, "expected rows of int16, got ", in[0].type);
  const auto suits = [&](const Value& list, DType dtype) {
    return list.dtype() == dtype && list.rank() == 1 && list.dims()[0].may_be(in[0].dims().back());
  };
  require(suits(in[1], DType::kInt16) && suits(in[2], DType::kInt32), "the weights ", in[1].type, " and the bias ",
          in[2].type, " don't suit ", in[0].type);
  return in[0].type;
}

void FixedLayerNorm::evaluate(Call& call) const {
  constexpr int kFractionBits = 10;
  constexpr int64_t kOne = 1 << kFractionBits;
  const auto x = call.read<int16_t>(0);
  const auto weights = call.read<int16_t>(1);
  const auto bias = call.read<int32_t>(2);
  const auto y = call.write<int16_t>();
  const int64_t count = std::ssize(weights);
  const FixedPoint factor = FixedPoint::of(multiplier);
  for (int64_t row = 0; row < std::ssize(x); row += count) {
    int64_t sum = 0;
    int64_t squares = 0;
    for (const int64_t element : x.subspan(row, count)) {
      sum += element;
      squares += element * element;
    }
    const int64_t mean = sum * kOne / count;
    // The reciprocal of the count is rounded down, so this is only exact for a power of two.
    const int64_t variance = (squares * (kOne * kOne / count) - mean * mean) / (kOne * kOne);
    const FixedPoint inverse_deviation = fixed_inverse_sqrt(variance >= 1 ? variance : fallback_variance);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t standardised =
          multiply_rounding_twice(static_cast<int32_t>(x[row + i] * kOne - mean), inverse_deviation);
      const int32_t weighted = rounding_shift(static_cast<int32_t>(standardised * weights[i] + bias[i]), kFractionBits);
      y[row + i] = static_cast<int16_t>(std::clamp(multiply_rounding_twice(weighted, factor), INT16_MIN, INT16_MAX));
    }
  }
}

}  // namespace tercel::ir
