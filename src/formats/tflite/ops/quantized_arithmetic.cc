// Conversions, and the operators with two quantized operands.
#include <algorithm>
#include <bit>
#include <cmath>

#include "base/fixed_point.h"
#include "formats/common/reals.h"
#include "formats/tflite/ops/quantized.h"

namespace tercel::formats::tflite::quantized {

using namespace ir;
using enum BinaryKind;

namespace {

// The type that both inputs must have.
DType common_dtype(Context& c, size_t bits = 16) {
  const DType dtype = input_dtype(c, bits);
  const DType other = c.b[c.input(1)].dtype();
  require(other == dtype, "expected operands of one type, got ", dtype, " and ", other);
  return dtype;
}

// x / 2^shift with ties away from zero. The product doesn't round, as it only takes back the doubling.
Rescale shifted_right(int shift) {
  return shift == 0 ? Rescale{} : Rescale{.multipliers = {std::ldexp(0.5, -shift)}, .left_shift = 1};
}

// The older arithmetic for int16, where one operand has the result's scale and the other is only shifted.
std::optional<FixedBinary> by_shifts(Context& c, BinaryKind kind, IntegerRange bounds) {
  const std::array affines = {c.input_affine(0), c.input_affine(1), c.output_affine()};
  std::array<int, 3> exponents{};
  for (size_t i = 0; i < affines.size(); ++i) {
    const std::optional<int> exponent = exponent_of(affines[i].scale);
    if (!exponent || affines[i].zero != 0) return std::nullopt;
    exponents[i] = *exponent;
  }
  const auto [a, b, result] = exponents;
  if (std::max(a, b) != result) return std::nullopt;
  return FixedBinary{kind, DType::kInt16, shifted_right(result - a), shifted_right(result - b),
                     rescale(0, 1, 0, bounds)};
}

template <class Options>
ValueId add_or_sub(Context& c, BinaryKind kind) {
  const DType dtype = common_dtype(c);
  const auto& options = c.options<Options>();
  const IntegerRange bounds = c.activation_range(options.fused_activation_function());
  // The field's default only holds where there is a table.
  if (dtype == DType::kInt16 && options.pot_scale_int16() && &options != &empty_table<Options>()) {
    if (const auto op = by_shifts(c, kind, bounds)) return c.b.add(*op, c.inputs());
  }
  return c.b.add(fixed_sum(kind, dtype, c.input_affine(0), c.input_affine(1), c.output_affine(), bounds), c.inputs());
}

ValueId multiply(Context& c, DType dtype, IntegerRange bounds) {
  const Affine a = c.input_affine(0);
  const Affine b = c.input_affine(1);
  const Affine y = c.output_affine();
  const Rescale result = rescale(0, a.scale * b.scale / y.scale, y.zero, bounds);
  return c.b.add(FixedBinary{kMul, dtype, {.input_zero = a.zero}, {.input_zero = b.zero}, result}, c.inputs());
}

// From int16 to 8 bits. Whatever the scales say, the operands have 15 bits of fraction and the result has 7.
ValueId multiply_fractions(Context& c, IntegerRange bounds) {
  Rescale to_int16 = rescale(0, 0x1p-15, 0, range_of(DType::kInt16));
  to_int16.arithmetic = Rescale::Arithmetic::kFixedShortMantissa;
  const ValueId product = c.b.add(FixedBinary{kMul, DType::kInt16, {}, {}, to_int16}, c.inputs());
  Rescale narrow = rescale(0, 0x1p-9, c.output_affine().zero, bounds);
  narrow.left_shift = 1;
  return c.b.add(Requantize{c.output_dtype(), narrow}, {product});
}

// a / b * multiplier, by way of b's reciprocal.
int32_t quotient(int32_t a, int32_t b, FixedPoint multiplier) {
  if (b < 0) return quotient(-a, -b, multiplier);
  if (a == 0 || b == 0) return 0;
  const int headroom = std::countl_zero(static_cast<uint32_t>(a < 0 ? ~a : a)) - 1;
  const FixedPoint reciprocal = fixed_reciprocal(b);
  const int32_t scaled = doubling_high_product(wrapping_shift(a, headroom), reciprocal.mantissa);
  // Without any shift the result saturates already.
  const int shift = std::clamp(headroom - reciprocal.exponent - multiplier.exponent, 0, 32);
  return rounding_shift(doubling_high_product(scaled, multiplier.mantissa), shift);
}

}  // namespace

std::optional<int> exponent_of(float scale) {
  const float exponent = std::log(scale) * (1 / std::log(2.0F));
  const float whole = std::round(exponent);
  return std::abs(exponent - whole) < 1e-3F ? std::optional(static_cast<int>(whole)) : std::nullopt;
}

ValueId quantize(Context& c) {
  const ValueId x = c.input(0);
  const DType to = c.output_dtype();
  if (!is_integer(to)) unsupported(to, " results");
  if (is_float(c.b[x].dtype())) return to_integers(c.b, x, to, c.output_quantization());
  const Affine from = c.input_affine(0);
  const Affine y = c.output_affine();
  if (c.b[x].dtype() == to && size_of(to) <= 2 && from.scale == y.scale && from.zero == y.zero) return x;
  return c.b.add(Requantize{to, rescale(from.zero, double{from.scale} / y.scale, y.zero, range_of(to))}, {x});
}

ValueId dequantize(Context& c) {
  const ValueId x = c.input(0);
  if (is_float(c.b[x].dtype())) return cast(c.b, x, c.output_dtype());
  return to_reals(c.b, x, c.input_quantization(0));
}

ValueId fake_quant(Context& c) {
  const auto& options = c.options<schema::FakeQuantOptions>();
  require(options.num_bits() >= 1 && options.num_bits() <= 16, "expected 1 to 16 bits, got ", options.num_bits());
  const auto steps = static_cast<float>((1 << options.num_bits()) - (options.narrow_range() ? 2 : 1));
  const float scale = (options.max() - options.min()) / steps;
  require(scale > 0 && std::isnormal(scale), "can't quantize from ", options.min(), " to ", options.max());

  // The range is moved so that zero is one of its steps.
  const float zero = std::round(std::clamp(-options.min() / scale, 0.0F, steps));
  const float low = -zero * scale;
  Builder& b = c.b;
  ValueId x = unary(b, UnaryKind::kClamp, c.input(0), low, (steps - zero) * scale);
  x = binary_scalar(b, kMul, binary_scalar(b, kSub, x, low), 1 / scale);
  const ValueId no_offset = b.scalar(DType::kInt32, 0);
  x = b.add(Quantize{DType::kInt32, Ties::kAway}, {x, b.scalar(DType::kFloat32, 1), no_offset});
  return binary_scalar(b, kAdd, b.add(Dequantize{}, {x, b.scalar(DType::kFloat32, scale), no_offset}), low);
}

ValueId add(Context& c) { return add_or_sub<schema::AddOptions>(c, kAdd); }

ValueId sub(Context& c) { return add_or_sub<schema::SubOptions>(c, kSub); }

ValueId mul(Context& c) {
  const DType dtype = common_dtype(c);
  const IntegerRange bounds = c.activation_range(c.options<schema::MulOptions>().fused_activation_function());
  const bool narrows = dtype == DType::kInt16 && size_of(c.output_dtype()) == 1;
  return narrows ? multiply_fractions(c, bounds) : multiply(c, dtype, bounds);
}

// A table of all pairs.
ValueId div(Context& c) {
  const DType dtype = common_dtype(c, 8);
  const Affine a = c.input_affine(0);
  const Affine d = c.input_affine(1);
  const Affine y = c.output_affine();
  const IntegerRange range = range_of(dtype);
  const IntegerRange bounds = c.activation_range(c.options<schema::DivOptions>().fused_activation_function());
  const float multiplier = a.scale / (d.scale * y.scale);
  Rescale{.multipliers = {multiplier}}.check(DType::kInt32);
  const FixedPoint factor = FixedPoint::of(multiplier);
  std::vector<int32_t> quotients;
  for (int32_t divisor = range.low; divisor <= range.high; ++divisor) {
    for (int32_t dividend = range.low; dividend <= range.high; ++dividend) {
      const int32_t centred = quotient(dividend - a.zero, divisor - d.zero, factor);
      quotients.push_back(std::clamp(centred, bounds.low - y.zero, bounds.high - y.zero) + y.zero);
    }
  }
  Tensor entries(dtype, {std::ssize(quotients)});
  convert(DType::kInt32, quotients.data(), dtype, entries.mutable_data(), quotients.size());

  Builder& b = c.b;
  const ValueIds operands = c.inputs();
  const ValueId is_zero = binary_scalar(b, kEqual, operands[1], d.zero);
  const ValueId divisor = c.expect(operands[1], unary(b, UnaryKind::kNot, is_zero), "quantized division by zero");
  const FixedBinary pair{kAdd,
                         DType::kInt16,
                         {.input_zero = range.low},
                         {.input_zero = range.low + 128, .left_shift = 8},
                         rescale(0, 1, 0, range_of(DType::kInt16))};
  return b.add(Table{entries}, {b.add(pair, {operands[0], divisor})});
}

ValueId prelu(Context& c) {
  const DType dtype = common_dtype(c);
  const ValueId x = c.input(0);
  const Affine from = c.input_affine(0);
  const Affine y = c.output_affine();
  const ValueId is_negative = binary_scalar(c.b, kLess, x, from.zero);
  const ValueId sloped = multiply(c, dtype, range_of(dtype));
  const Requantize identity{dtype, rescale(from.zero, from.scale / y.scale, y.zero, range_of(dtype))};
  return c.b.add(Select{}, {is_negative, sloped, c.b.add(identity, {x})});
}

ValueId squared_difference(Context& c) {
  constexpr int kLeftShift = 7;
  const DType dtype = common_dtype(c, 8);
  const Affine y = c.output_affine();
  double unit = 0;
  const FixedBinary subtract =
      on_common_scale(kSub, DType::kInt32, c.input_affine(0), c.input_affine(1), kLeftShift, unit);
  const ValueId difference = c.b.add(subtract, c.inputs());
  const Rescale result = rescale(0, unit * unit / std::ldexp(y.scale, 2 * kLeftShift), y.zero, range_of(dtype));
  return c.b.add(FixedBinary{kMul, dtype, {}, {}, result}, {difference, difference});
}

ValueId comparable_input(Context& c, size_t index) {
  if (common_dtype(c) == DType::kInt16) return c.input(index);  // TFLite ignores their scales.
  const Affine x = c.input_affine(index);
  const Rescale in_256ths{.multipliers = {x.scale}, .input_zero = x.zero, .left_shift = 8};
  return c.b.add(Requantize{DType::kInt32, in_256ths}, {c.input(index)});
}

}  // namespace tercel::formats::tflite::quantized
