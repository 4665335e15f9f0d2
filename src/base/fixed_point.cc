#include "base/fixed_point.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace tercel {
namespace {

constexpr int32_t kLargest = std::numeric_limits<int32_t>::max();  // It stands for 1 in Q0.

int32_t fixed(double x, int integer_bits = 0) {
  return static_cast<int32_t>(std::llround(std::ldexp(x, 31 - integer_bits)));
}

// Qm * Qn gives Q(m + n).
int32_t times(int32_t a, int32_t b) { return doubling_high_product(a, b); }

int32_t saturating_shift(int32_t x, int shift) {
  return static_cast<int32_t>(std::clamp<int64_t>(int64_t{x} << shift, -kLargest - 1, kLargest));
}

int32_t midpoint(int32_t a, int32_t b) {
  const int64_t sum = int64_t{a} + b;
  return static_cast<int32_t>((sum + (sum < 0 ? -1 : 1)) / 2);
}

int bit_count(int64_t x) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(x))); }

// 1 / (1 + x) for x in [0, 1), both in Q0: three Newton steps in Q2 on half of the divisor, from the best linear guess.
int32_t reciprocal_of_one_plus(int32_t x) {
  static const int32_t intercept = fixed(48.0 / 17, 2);
  static const int32_t slope = fixed(-32.0 / 17, 2);
  constexpr int32_t kOne = 1 << 29;
  const int32_t half = midpoint(x, kLargest);
  int32_t y = intercept + times(half, slope);
  for (int step = 0; step < 3; ++step) y += saturating_shift(times(y, kOne - times(half, y)), 2);
  return saturating_shift(y, 1);
}

}  // namespace

int32_t fixed_exp(int32_t x) {
  if (x == 0) return kLargest;
  constexpr int32_t kQuarter = 1 << 24;
  const int32_t rest = (x & (kQuarter - 1)) - kQuarter;

  // The rest lies in [-1/4, 0), where a Taylor series around -1/8 serves.
  const int32_t t = rest * 32 + fixed(0.125);
  const int32_t square = times(t, t);
  const int32_t cubic_terms = times(rounding_shift(times(square, square), 2) + times(square, t), fixed(1.0 / 3));
  const int32_t centre = fixed(std::exp(-0.125));
  int32_t y = centre + times(centre, t + rounding_shift(cubic_terms + square, 1));

  // Each bit of the whole quarters is a factor.
  for (int32_t quarters = (rest - x) / kQuarter, bit = 1; bit <= quarters; bit *= 2) {
    if ((quarters & bit) != 0) y = times(y, fixed(std::exp(-0.25 * bit)));
  }
  return y;
}

int32_t fixed_log(int64_t x, int fraction_bits) {
  const int excess = std::max(bit_count(x) - 31, 0);
  const auto z = static_cast<int32_t>(x >> excess);
  const double root = std::sqrt(std::numbers::sqrt2);
  const int32_t sqrt_half = fixed(std::numbers::sqrt2 / 2);

  // x = r * 2^(quarters / 4) / centre, with r in [sqrt(1/2), 1). The bits of z and of z / sqrt(2) each give a
  // candidate, and the wrong one saturates.
  const int32_t centre = fixed(1 / root);
  const int bits = bit_count(z);
  const int lower_bits = bit_count(times(z, sqrt_half));
  const int32_t r =
      std::min(saturating_shift(times(z << (31 - bits), sqrt_half), 1), saturating_shift(z, 31 - lower_bits));
  const int quarters = std::max(4 * bits - 3, 4 * lower_bits - 1) + 4 * (excess - fraction_bits);

  // A rational function around the centre.
  const int32_t q = 2 * (r - centre);
  const int32_t square = times(q, q);
  const int32_t numerator = times(q, r) + times(times(q, square), fixed(11.0 / 240 * root));
  const int32_t denominator_less_one =
      times(midpoint(r, centre), fixed(2 / root - root) + q + times(fixed(root / 20), square)) +
      times(fixed(root / 4), q);
  const int32_t in_q6 = times(fixed(quarters / 4.0, 6), fixed(std::numbers::ln2)) +
                        times(rounding_shift(numerator, 6), reciprocal_of_one_plus(denominator_less_one));
  return saturating_shift(in_q6, 1);
}

FixedPoint fixed_reciprocal(int64_t x) {
  const int bits = bit_count(x);
  const auto fraction = static_cast<int32_t>((static_cast<uint64_t>(x) << (64 - bits) >> 32) & kLargest);
  return {reciprocal_of_one_plus(fraction), 1 - bits};
}

FixedPoint fixed_inverse_sqrt(int64_t x) {
  if (x <= 1) return {kLargest, 0};
  // Powers of four take x to [2^27, 2^29), and five Newton steps in Q3 start from 1.
  int exponent = -11;
  for (; x >= 1 << 29; x /= 4) --exponent;
  for (; x < 1 << 27; x *= 4) ++exponent;
  const int32_t half = rounding_shift(static_cast<int32_t>(x / 2), 1);
  int32_t y = fixed(1, 3);
  for (int step = 0; step < 5; ++step) {
    const int32_t cube = saturating_shift(times(times(y, y), y), 6);
    y = saturating_shift(times(fixed(1.5, 3), y) - times(half, cube), 3);
  }
  return {times(y, fixed(std::numbers::sqrt2 / 2)) << std::max(exponent, 0), std::min(exponent, 0)};
}

int16_t interpolate_knots(std::span<const int16_t> knots, int16_t x) {
  const int index = 256 + (x >> 7);
  const auto rise = static_cast<int16_t>(knots[index + 1] - knots[index]);
  return static_cast<int16_t>(knots[index] + ((rise * (x & 127) + 64) >> 7));
}

}  // namespace tercel
