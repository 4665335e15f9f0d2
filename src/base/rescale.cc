#include "base/rescale.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/dtype.h"

namespace tercel {

FixedPoint FixedPoint::of(double multiplier) {
  constexpr int64_t kOne = int64_t{1} << 31;
  int exponent = 0;
  int64_t mantissa = std::llround(std::frexp(multiplier, &exponent) * kOne);
  if (mantissa == kOne) {
    mantissa /= 2;
    ++exponent;
  }
  return exponent < -31 ? FixedPoint{} : FixedPoint{static_cast<int32_t>(mantissa), exponent};
}

int32_t multiply_short_mantissa(int64_t x, FixedPoint multiplier) {
  const int64_t mantissa = std::min<int64_t>((int64_t{multiplier.mantissa} + (1 << 15)) >> 16, 0x7FFF);
  const uint64_t product = static_cast<uint64_t>(x) * static_cast<uint64_t>(mantissa);
  const int shift = 15 - multiplier.exponent;
  if (shift <= 0) return wrapping_shift(static_cast<int32_t>(product), -shift);
  return static_cast<int32_t>(static_cast<int64_t>(product + (uint64_t{1} << (shift - 1))) >> shift);
}

int64_t round_to_integer(float x, Ties ties) {
  constexpr float kBound = 0x1p40F;
  if (std::isnan(x)) return 0;
  return static_cast<int64_t>(std::clamp(ties == Ties::kToEven ? std::nearbyint(x) : std::round(x), -kBound, kBound));
}

Rescale::Factor Rescale::factor(size_t channel) const {
  const double multiplier = multipliers[multipliers.size() == 1 ? 0 : channel];
  return {FixedPoint::of(multiplier), static_cast<float>(multiplier)};
}

int32_t Rescale::apply(int64_t x, Factor factor) const {
  const auto centred = static_cast<int64_t>((static_cast<uint64_t>(x) - input_zero) << left_shift);
  int64_t y = 0;
  if (arithmetic == Arithmetic::kFixedRoundingTwice) {
    y = int64_t{multiply_rounding_twice(static_cast<int32_t>(centred), factor.fixed)} + output_zero;
  } else if (arithmetic == Arithmetic::kFixedShortMantissa) {
    y = int64_t{multiply_short_mantissa(centred, factor.fixed)} + output_zero;
  } else {
    const Ties ties = arithmetic == Arithmetic::kFloatTiesToEven ? Ties::kToEven : Ties::kAway;
    y = round_to_integer(static_cast<float>(centred) * factor.real, ties) + output_zero;
  }
  return static_cast<int32_t>(std::clamp<int64_t>(y, low, high));
}

void Rescale::check(DType result) const {
  require(!multipliers.empty() && left_shift >= 0 && left_shift < 32, "the rescaling is malformed");
  for (const double multiplier : multipliers) {
    require(std::abs(multiplier) <= std::numeric_limits<float>::max(), "the scales give the multiplier ", multiplier);
  }
  const IntegerRange range = range_of(result);
  require(range.low <= low && low <= high && high <= range.high, "the bounds ", low, " and ", high, " don't suit ",
          result);
}

std::string to_text(const Rescale& rescale) {
  constexpr std::string_view kNames[] = {"fixed", "fixed16", "float_even", "float_away"};
  return text(
      kNames[static_cast<size_t>(rescale.arithmetic)], "(",
      rescale.input_zero != 0 ? text("from ", rescale.input_zero, " ") : "",
      rescale.left_shift != 0 ? text("<<", rescale.left_shift, " ") : "", "x",
      rescale.multipliers.size() == 1 ? to_text(rescale.multipliers[0]) : text("[", rescale.multipliers.size(), "]"),
      rescale.output_zero != 0 ? text(" to ", rescale.output_zero) : "",
      rescale.high != Rescale().high ? text(" in ", rescale.low, "..", rescale.high) : "", ")");
}

IntegerRange range_of(DType dtype) {
  require(is_integer(dtype) && size_of(dtype) <= 4, "expected an integer type of up to 32 bits, got ", dtype);
  const int64_t values = int64_t{1} << (8 * size_of(dtype));
  const int64_t low = is_signed_integer(dtype) ? -values / 2 : 0;
  return {static_cast<int32_t>(low),
          static_cast<int32_t>(std::min<int64_t>(low + values - 1, std::numeric_limits<int32_t>::max()))};
}

}  // namespace tercel
