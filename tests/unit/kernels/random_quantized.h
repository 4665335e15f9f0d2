#pragma once

#include <cmath>

#include "unit/kernels/random_window.h"

namespace tercel::test {

inline int32_t random_value(Random& random, DType dtype) {
  const auto [low, high] = range_of(dtype);
  return static_cast<int32_t>(random.pick<int64_t>({low, high, (low + high + 1) / 2, random.between(low, high)}));
}

// The types and numbers of a quantized product with `channels` results of `depth` terms each.
class Quantized {
 public:
  using enum DType;

  Quantized(Trial& trial, int64_t channels, int64_t depth, bool bytes_only = false)
      : t_(trial),
        channels_(channels),
        depth_(depth),
        x_type_(bytes_only ? t_.random.pick({kInt8, kUInt8}) : t_.random.pick({kInt8, kInt8, kUInt8, kUInt8, kInt16})),
        weight_type_(t_.random.pick({kInt8, kUInt8})),
        is_extreme_(t_.random.between(0, 7) == 0) {
    factors.x_zero = random_value(t_.random, x_type_);
    if (x_type_ == kInt16 && t_.random.coin()) factors = {.sums = kInt64};
    factors.weight_zeros.resize(t_.random.between(0, 5) == 0 ? channels : 1);
    for (int32_t& zero : factors.weight_zeros) zero = random_value(t_.random, weight_type_);
  }

  ir::IntegerFactors factors;

  ir::ValueIds operands(const Shape& x, const Shape& weight_shape, bool constant_weights = false) {
    const auto weight = [&](const Tensor& values) {
      return constant_weights ? t_.b.constant(values) : weights(t_, values);
    };
    ir::ValueIds ids{t_.input(tensor(x_type_, x)), weight(tensor(weight_type_, weight_shape))};
    Tensor bias = t_.random.tensor(kInt32, {channels_});
    for (int32_t& value : bias.mutable_values<int32_t>()) value >>= t_.random.pick({0, 16, 16, 16, 16, 24});
    if (t_.random.coin()) ids.push_back(weight(factors.sums == kInt64 ? t_.random.tensor(kInt64, {channels_}) : bias));
    return ids;
  }

  ir::ValueId requantize(ir::ValueId sums) {
    using enum Rescale::Arithmetic;
    Random& random = t_.random;
    const DType to = random.pick({kInt8, kUInt8});
    Rescale rescale{
        .arithmetic = random.pick({kFixedRoundingTwice, kFixedRoundingTwice, kFloatTiesToEven, kFloatTiesAway}),
        .output_zero = random_value(random, to),
        .high = range_of(to).high - static_cast<int32_t>(random.pick({0, 0, 20}))};
    rescale.low = random.coin() ? range_of(to).low : std::min(rescale.output_zero, rescale.high);
    // Mostly such that few results are clamped. A power of two makes ties common.
    const int typical = std::ilogb((x_type_ == kInt16 ? 1e-5 : 3e-3) / std::sqrt(static_cast<double>(depth_)));
    const bool is_wild = random.between(0, 7) == 0;
    rescale.multipliers.resize(random.coin() ? channels_ : 1);
    for (double& multiplier : rescale.multipliers) {
      const double mantissa = random.coin() ? 1 : 1 + static_cast<double>(random.between(0, 1 << 30)) / (1 << 30);
      multiplier =
          std::ldexp(mantissa, static_cast<int>(is_wild ? random.between(-34, 2) : typical + random.between(-2, 2)));
    }
    return t_.b.add(ir::Requantize{to, rescale}, {sums});
  }

  ir::ValueId maybe_requantize(ir::ValueId sums) {
    return factors.sums == kInt64 || t_.random.between(0, 3) == 0 ? sums : requantize(sums);
  }

 private:
  // Extremes show a sum that saturates.
  Tensor tensor(DType dtype, const Shape& shape) {
    Tensor result = t_.random.tensor(dtype, shape);
    if (is_extreme_) {
      const std::vector<int32_t> values(result.size(), t_.random.coin() ? range_of(dtype).low : range_of(dtype).high);
      convert(kInt32, values.data(), dtype, result.mutable_data(), values.size());
    }
    return result;
  }

  Trial& t_;
  int64_t channels_;
  int64_t depth_;
  DType x_type_;
  DType weight_type_;
  bool is_extreme_;
};

}  // namespace tercel::test
