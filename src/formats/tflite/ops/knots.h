#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/fixed_point.h"

namespace tercel::formats::tflite::quantized {

// The knots that TFLite interpolates a function on int16 from, computed in `Real`. Each is moved by half of the error
// that the middle of the line to the next one would have.
template <class Real, class Function>
std::vector<int16_t> knots_of(const Function& function, Real input_scale, int32_t input_zero, Real output_scale) {
  constexpr int32_t kLeast = -32768;
  constexpr int32_t kLargest = 32767;
  const Real first = input_scale * static_cast<Real>(kLeast - input_zero);
  const Real last = input_scale * static_cast<Real>(kLargest - input_zero);
  const Real step = (last - first) / (kKnotCount - 1);
  const Real steps_per_unit = 65536 / (output_scale * kLargest - output_scale * kLeast);
  const auto at = [&](Real x) -> Real { return function(x) * steps_per_unit; };
  const auto saturate = [](Real y) {
    return static_cast<int16_t>(std::isnan(y) ? 0 : std::clamp<Real>(y, kLeast, kLargest));
  };

  std::vector<int16_t> knots;
  for (int i = 0; i < kKnotCount - 1; ++i) {
    const Real x = first + static_cast<Real>(i) * step;
    const Real y = std::round(at(x));
    const Real error = std::round((at(first + static_cast<Real>(i + 1) * step) + y) / 2) - std::round(at(x + step / 2));
    knots.push_back(saturate(std::isfinite(error) ? y - std::round(error / 2) : y));
  }
  knots.push_back(saturate(std::round(at(last))));
  return knots;
}

}  // namespace tercel::formats::tflite::quantized
