#include "formats/tflite/ops/short_activations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/rescale.h"

namespace tercel::formats::tflite {
namespace {

constexpr int kHalfOfRange = 1 << 15;
constexpr int kOne = kHalfOfRange - 1;  // As near as Q0 comes.
constexpr int kOneInQ2 = 1 << 13;

int fixed(double x, int integer_bits = 0) { return static_cast<int>(std::lround(std::ldexp(x, 15 - integer_bits))); }
int saturate(int x) { return std::clamp(x, -kHalfOfRange, kOne); }
int times(int a, int b) { return (a * b + (1 << 14)) >> 15; }

// exp(-magnitude) in Q0.
int decay(int magnitude, int integer_bits) {
  static const int third = fixed(1.0 / 3);
  static const int centre = fixed(std::exp(-0.125));
  static const auto factors = [] {
    std::array<int, 7> powers{};
    for (size_t bit = 0; bit < powers.size(); ++bit) powers.at(bit) = fixed(std::exp(-0.25 * (1 << bit)));
    return powers;
  }();

  // The argument is some whole quarters, and a rest in [-1/4, 0) for a Taylor series around -1/8.
  const int quarter_bits = 13 - integer_bits;
  const int quarters = (magnitude - 1) >> quarter_bits;
  if (quarters >> factors.size() != 0) return 0;
  const int t = ((quarters << quarter_bits) - magnitude) * (1 << integer_bits) + (1 << 12);
  const int square = times(t, t);
  const int cubic_terms = times(rounding_shift(times(square, square), 2) + times(square, t), third);
  int y = saturate(centre + times(centre, t + rounding_shift(cubic_terms + square, 1)));
  for (size_t bit = 0; quarters >> bit != 0; ++bit) {
    if ((quarters >> bit & 1) != 0) y = times(y, factors.at(bit));
  }
  return y;
}

// 2 / (1 + x) in Q2, for x in Q0: three Newton steps from the best linear guess.
int two_over_one_plus(int x) {
  static const int intercept = fixed(48.0 / 17, 2);
  static const int slope = fixed(-32.0 / 17, 2);
  const int half = (x + kOne + 1) / 2;
  int y = intercept + times(half, slope);
  for (int step = 0; step < 3; ++step) y += 4 * times(y, kOneInQ2 - times(half, y));
  return y;
}

// The table of a function whose values at x and -x add up to `pair_sum`.
template <class Function>
Tensor symmetric_table(int at_zero, int pair_sum, const Function& of_positive) {
  std::vector<int16_t> entries(size_t{2} * kHalfOfRange, static_cast<int16_t>(at_zero));
  for (int x = 1; x <= kHalfOfRange; ++x) {
    const int y = of_positive(x);
    if (x < kHalfOfRange) entries[kHalfOfRange + x] = static_cast<int16_t>(y);
    entries[kHalfOfRange - x] = static_cast<int16_t>(pair_sum - y);
  }
  return Tensor::of({std::ssize(entries)}, entries);
}

Tensor make_tanh_table(int integer_bits) {
  return symmetric_table(
      0, 0, [&](int x) { return saturate(4 * (two_over_one_plus(decay(x, integer_bits + 1)) - kOneInQ2)); });
}

}  // namespace

Tensor short_sigmoid_table() {
  static const Tensor table =
      symmetric_table(kHalfOfRange / 2, kOne, [](int x) { return saturate(2 * two_over_one_plus(decay(x, 3))); });
  return table;
}

Tensor short_tanh_table(int integer_bits) {
  // Every LSTM has this one for a gate.
  static const Tensor in_q3 = make_tanh_table(3);
  return integer_bits == 3 ? in_q3 : make_tanh_table(integer_bits);
}

}  // namespace tercel::formats::tflite
