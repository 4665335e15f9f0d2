#include "formats/common/fixed_arithmetic.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/fixed_point.h"

namespace tercel::formats {

using namespace ir;

IntegerRange integers_between(float low, float high, DType dtype, Affine affine) {
  const IntegerRange all = range_of(dtype);
  const auto quantized = [&](float x) {
    const int64_t integer = affine.zero + round_to_integer(x / affine.scale, Ties::kAway);
    return static_cast<int32_t>(std::clamp<int64_t>(integer, all.low, all.high));
  };
  return {quantized(low), quantized(high)};
}

FixedBinary on_common_scale(BinaryKind kind, DType to, Affine a, Affine b, int left_shift, double& unit) {
  unit = 2 * std::max(a.scale, b.scale);
  const auto operand = [&](Affine x) {
    return Rescale{.multipliers = {unit == 0 ? 0 : x.scale / unit}, .input_zero = x.zero, .left_shift = left_shift};
  };
  return {kind, to, operand(a), operand(b)};
}

FixedBinary fixed_sum(BinaryKind kind, DType dtype, Affine a, Affine b, Affine result, IntegerRange bounds) {
  const int left_shift = dtype == DType::kInt16 ? 15 : 20;
  double unit = 0;
  FixedBinary op = on_common_scale(kind, dtype, a, b, left_shift, unit);
  op.result = rescale(0, unit / std::ldexp(result.scale, left_shift), result.zero, bounds);
  return op;
}

Table integer_table(DType dtype, const std::function<int64_t(int32_t)>& function) {
  const IntegerRange range = range_of(dtype);
  std::vector<int64_t> results;
  for (int32_t x = range.low; x <= range.high; ++x) {
    results.push_back(std::clamp<int64_t>(function(x), range.low, range.high));
  }
  Tensor entries(dtype, {std::ssize(results)});
  convert(DType::kInt64, results.data(), dtype, entries.mutable_data(), results.size());
  return {entries};
}

Table rounded_table(DType dtype, Affine x, Affine result, const std::function<float(float)>& function) {
  return integer_table(dtype, [&, steps_per_unit = 1 / result.scale](int32_t value) {
    const float real = function(x.scale * static_cast<float>(value - x.zero));
    return round_to_integer(real * steps_per_unit, Ties::kAway) + result.zero;
  });
}

Table rescaling_table(Affine part, Affine result) {
  const float scale = part.scale * (1 / result.scale);
  const float bias = static_cast<float>(-part.zero) * scale;
  return integer_table(DType::kUInt8, [&](int32_t x) {
    return round_to_integer(static_cast<float>(x) * scale + bias, Ties::kAway) + result.zero;
  });
}

FixedLogSoftmax exponentials_of(float scale, float beta) {
  const FixedPoint factor = FixedPoint::of(std::min(double{beta} * scale * 0x1p26, 0x1p31 - 1));
  const double reach = std::ldexp(31, 26 - factor.exponent);
  FixedLogSoftmax tables{std::vector<int32_t>(256), std::vector(256, std::numeric_limits<int32_t>::min())};
  for (int32_t distance = 0; distance < 256 && distance <= reach; ++distance) {
    tables.logits[distance] = multiply_rounding_twice(-distance, factor);
    tables.exponentials[distance] = fixed_exp(tables.logits[distance]);
  }
  return tables;
}

}  // namespace tercel::formats
