// The arithmetic that takes integers from one scale to another, defined once for the IR and the kernels.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "tercel/tensor.h"

namespace tercel {

// mantissa * 2^(exponent - 31)
struct FixedPoint {
  int32_t mantissa = 0;
  int exponent = 0;

  // The nearest one whose mantissa uses all 31 bits. Below 2^-32 that is zero.
  static FixedPoint of(double multiplier);
};

// The high half of 2 * a * b, with ties rounded up. Saturates for the one product that overflows.
constexpr int32_t doubling_high_product(int32_t a, int32_t b) {
  const int64_t high = (int64_t{a} * b + (int64_t{1} << 30)) >> 31;
  return high > std::numeric_limits<int32_t>::max() ? std::numeric_limits<int32_t>::max() : static_cast<int32_t>(high);
}

// x / 2^shift, with ties away from zero.
constexpr int32_t rounding_shift(int32_t x, int shift) {
  return shift == 0 ? x : static_cast<int32_t>((x + (int64_t{1} << (shift - 1)) - (x < 0 ? 1 : 0)) >> shift);
}

// x * 2^shift, wrapping.
constexpr int32_t wrapping_shift(int32_t x, int shift) {
  return shift >= 32 ? 0 : static_cast<int32_t>(static_cast<uint32_t>(x) << shift);
}

// x * multiplier, rounded once by the product and once more by a negative exponent.
constexpr int32_t multiply_rounding_twice(int32_t x, FixedPoint multiplier) {
  const int exponent = multiplier.exponent;
  const int32_t product = doubling_high_product(wrapping_shift(x, exponent > 0 ? exponent : 0), multiplier.mantissa);
  return rounding_shift(product, exponent < 0 ? -exponent : 0);
}

// x * multiplier, with the mantissa cut to 15 bits and ties rounded up.
int32_t multiply_short_mantissa(int64_t x, FixedPoint multiplier);

enum class Ties : uint8_t { kToEven, kAway };

// The nearest integer. Far beyond the range of int32 it saturates, and NaN gives 0.
int64_t round_to_integer(float x, Ties ties);

// y = clamp(multiply((x - input_zero) * 2^left_shift) + output_zero, low, high)
struct Rescale {
  enum class Arithmetic : uint8_t {
    kFixedRoundingTwice,  // multiply_rounding_twice. All steps wrap as int32 does.
    kFixedShortMantissa,  // multiply_short_mantissa, for sums in int64.
    kFloatTiesToEven,     // Both factors are rounded to float32, and so is their product.
    kFloatTiesAway,
  };

  Arithmetic arithmetic = Arithmetic::kFixedRoundingTwice;
  std::vector<double> multipliers = {1};  // One, or one for each channel.
  int32_t input_zero = 0;
  int left_shift = 0;
  int32_t output_zero = 0;
  int32_t low = std::numeric_limits<int32_t>::min();
  int32_t high = std::numeric_limits<int32_t>::max();

  // What `apply` needs of a multiplier.
  struct Factor {
    FixedPoint fixed;
    float real;
  };
  Factor factor(size_t channel) const;
  int32_t apply(int64_t x, Factor factor) const;

  // Throws unless the multipliers are finite and the bounds lie in order within the range of `result`.
  void check(DType result) const;
};

std::string to_text(const Rescale& rescale);

// The values of an integer type of up to 32 bits, as far as int32 holds them.
struct IntegerRange {
  int32_t low;
  int32_t high;
};
IntegerRange range_of(DType dtype);

}  // namespace tercel
