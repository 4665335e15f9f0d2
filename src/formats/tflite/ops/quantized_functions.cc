// The functions of one quantized operand. Each becomes a table of what TFLite computes for every value.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "formats/tflite/ops/knots.h"
#include "formats/tflite/ops/quantized.h"

namespace tercel::formats::tflite::quantized {

using namespace ir;

namespace {

// `function` takes the input less its zero point, and gives the result before it saturates.
template <class Function>
ValueId table(Context& c, const Function& function) {
  const DType dtype = input_dtype(c);
  const int32_t zero = c.input_affine(0).zero;
  return c.b.add(integer_table(dtype, [&](int32_t x) { return function(x - zero); }), {c.input(0)});
}

// 8-bit results are the real function's, rounded. 16-bit ones are interpolated.
template <class Function>
ValueId real_table(Context& c, const Function& function) {
  const Affine x = c.input_affine(0);
  const Affine y = c.output_affine();
  if (input_dtype(c) == DType::kInt16) {
    if (y.zero != 0) unsupported("an int16 result whose zero point is ", y.zero);
    const std::vector<int16_t> knots = knots_of(function, x.scale, x.zero, y.scale);
    return table(c, [&](int32_t steps) { return interpolate_knots(knots, static_cast<int16_t>(steps + x.zero)); });
  }
  return c.b.add(rounded_table(input_dtype(c), x, y, function), {c.input(0)});
}

FixedPoint checked_factor(double multiplier) {
  Rescale{.multipliers = {multiplier}}.check(DType::kInt32);
  return FixedPoint::of(multiplier);
}

// x * multiplier as an integer of the result.
auto scaler(Context& c, double multiplier) {
  return [factor = checked_factor(multiplier), zero = int64_t{c.output_affine().zero}](int32_t x) {
    return multiply_rounding_twice(x, factor) + zero;
  };
}

// 65536 * sigmoid(i / 24), raised by half of what a straight line to its neighbours misses.
std::vector<int64_t> sigmoid_knots() {
  const auto at = [](int i) { return 65536 / (1 + std::exp(-i / 24.0)); };
  std::vector<int64_t> knots(256, 65535);
  for (int i = 0; i < 255; ++i) knots[i] = std::llround(at(i) + (2 * at(i) - at(i - 1) - at(i + 1)) / 16);
  return knots;
}

// The sigmoid on int16, or tanh(x) as 2 * sigmoid(2 * x) - 1.
ValueId short_sigmoid(Context& c, bool is_tanh) {
  const Affine x = c.input_affine(0);
  const Affine y = c.output_affine();
  if (exponent_of(y.scale) != -15 || y.zero != 0) unsupported("an int16 result that doesn't span -1 to 1");

  // The argument is counted in units of 1 / (3 * 4096), by a multiplier of 15 bits. With a scale beyond 16, a single
  // step saturates the result.
  const int exponent = exponent_of(x.scale).value_or(0);
  const bool snaps = exponent == -12 || (is_tanh && exponent == -11);
  double multiplier = (snaps ? std::ldexp(1, exponent) : std::min(x.scale, 16.0F)) * 4096 * 3;
  int shift = 0;
  for (; multiplier <= 32767 / 2.0 && shift <= 30; ++shift) multiplier *= 2;

  const std::vector<int64_t> knots = sigmoid_knots();
  const int bits = is_tanh ? 8 : 9;  // Between two knots.
  return table(c, [&](int32_t steps) {
    const int64_t argument = (steps * static_cast<int64_t>(multiplier) + ((int64_t{1} << shift) >> 1)) >> shift;
    const int64_t index = std::abs(argument) >> bits;
    const int64_t offset = std::abs(argument) - (index << bits);
    int64_t sigmoid = (is_tanh ? 65535 : 65534) << bits;
    if (index < 255) sigmoid = (knots[index] << bits) + offset * (knots[index + 1] - knots[index]);
    if (argument < 0) sigmoid = (65536 << bits) - sigmoid - 1;
    return is_tanh ? (sigmoid - (32768 << bits) + 128) >> 8 : (sigmoid + 512) >> 10;
  });
}

// A multiplier with 15 bits of mantissa.
FixedPoint short_factor(double multiplier) {
  const FixedPoint factor = checked_factor(multiplier);
  return {static_cast<int32_t>(std::min<int64_t>((int64_t{factor.mantissa} + (1 << 15)) >> 16, 32767)),
          factor.exponent};
}

int32_t short_product(int32_t a, int32_t b) { return (a * b + (1 << 14)) >> 15; }

int32_t short_saturating_shift(int32_t x, int shift) {
  return static_cast<int32_t>(std::clamp<int64_t>(int64_t{x} << std::min(shift, 16), -32768, 32767));
}

}  // namespace

ValueId abs(Context& c) {
  const auto scaled = scaler(c, c.input_affine(0).scale / c.output_affine().scale);
  return table(c, [&](int32_t x) { return scaled(std::abs(x)); });
}

ValueId leaky_relu(Context& c) {
  const float from = c.input_affine(0).scale;
  const float to = c.output_affine().scale;
  const auto scaled = scaler(c, from / to);
  const auto sloped = scaler(c, from * c.options<schema::LeakyReluOptions>().alpha() / to);
  return table(c, [&](int32_t x) { return x < 0 ? sloped(x) : scaled(x); });
}

ValueId clamp(Context& c, float low, float high) {
  const Affine y = c.output_affine();
  const auto scaled = scaler(c, c.input_affine(0).scale / y.scale);
  const int64_t least = round_to_integer(low / y.scale, Ties::kAway) + y.zero;
  const int64_t greatest = round_to_integer(high / y.scale, Ties::kAway) + y.zero;
  return table(c, [&](int32_t x) { return std::min(std::max(scaled(x), least), greatest); });
}

ValueId elu(Context& c) {
  return real_table(c, [](float x) { return x < 0 ? std::expm1(x) : x; });
}

ValueId exp(Context& c) {
  return real_table(c, [](float x) { return std::exp(x); });
}

ValueId gelu(Context& c) {
  if (!c.options<schema::GeluOptions>().approximate()) {
    return real_table(c, [](float x) { return 0.5F * x * std::erfc(x * (-std::numbers::sqrt2_v<float> / 2)); });
  }
  constexpr auto kSqrtTwoOverPi = static_cast<float>(std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return real_table(c,
                    [](float x) { return 0.5F * x * (1 + std::tanh(kSqrtTwoOverPi * (x + 0.044715F * x * x * x))); });
}

ValueId log(Context& c) {
  const Affine y = c.output_affine();
  const float least = static_cast<float>(range_of(input_dtype(c)).low - y.zero) * y.scale;
  return real_table(c, [&](float x) { return x <= 0 ? least : std::log(x); });
}

ValueId logistic(Context& c) {
  if (input_dtype(c) == DType::kInt16) return short_sigmoid(c, false);
  return real_table(c, [](float x) { return 1 / (1 + std::exp(-x)); });
}

ValueId tanh(Context& c) {
  if (input_dtype(c) == DType::kInt16) return short_sigmoid(c, true);
  return real_table(c, [](float x) { return std::tanh(x); });
}

ValueId rsqrt(Context& c) {
  const DType dtype = input_dtype(c);
  const Affine x = c.input_affine(0);
  const Affine y = c.output_affine();
  const ValueId is_valid = c.b.add(Binary{BinaryKind::kLessEqual}, {c.b.scalar(dtype, x.zero), c.input(0)});
  ValueId result = kNoValue;
  if (dtype == DType::kInt16) {
    result = real_table(c, [&](float real) { return real <= 0 ? 32767 * y.scale : 1 / std::sqrt(real); });
  } else {
    constexpr int kFractionBits = 20;
    FixedPoint factor = checked_factor(1.0 / (std::sqrt(x.scale) * y.scale));
    factor.exponent -= kFractionBits;
    result = table(c, [&](int32_t steps) -> int64_t {
      if (steps <= 0) return range_of(dtype).high;
      const auto [mantissa, exponent] = fixed_inverse_sqrt(steps);
      const int32_t inverse_root = multiply_rounding_twice(1, {mantissa, exponent + kFractionBits});
      return int64_t{multiply_rounding_twice(inverse_root, factor)} + y.zero;
    });
  }
  return c.expect(result, is_valid, "a quantized operand of a square root is negative");
}

// x * gate, all in 16 bits. The gate is x / 3, saturated to [-1, 1] and then moved to [0, 1].
ValueId hard_swish(Context& c) {
  input_dtype(c, 8);
  const Affine y = c.output_affine();
  const float fine_scale = c.input_affine(0).scale / 128;
  const FixedPoint to_result = short_factor(fine_scale / y.scale);
  const FixedPoint to_gate = short_factor(fine_scale / (3.0F / 32768));
  if (to_result.exponent > 0) unsupported("a result whose scale is 128 times finer than its operand's");
  return table(c, [&](int32_t steps) {
    const int32_t x = steps * 128;
    // The last doubling comes after the product, which would otherwise take a saturated gate back into range.
    int32_t gate = short_product(short_saturating_shift(x, std::max(to_gate.exponent - 1, 0)), to_gate.mantissa);
    gate = to_gate.exponent > 0 ? short_saturating_shift(gate, 1) : rounding_shift(gate, -to_gate.exponent);
    const int32_t product = ((gate + 32768) >> 1) * short_product(x, to_result.mantissa) / 32768;
    return rounding_shift(product, -to_result.exponent) + y.zero;
  });
}

}  // namespace tercel::formats::tflite::quantized
