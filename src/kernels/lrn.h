#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"

namespace tercel::kernels {

// y[c] = x[c] / (bias + alpha * (x[c - before]^2 + ... + x[c + after]^2)) ^ beta for each pixel.
struct LrnParameters {
  int64_t channels;
  int64_t before;  // Both less than `channels`.
  int64_t after;
  float bias;  // Neither is negative.
  float alpha;
  float beta;  // Positive.

  // The squares of a batch of pixels lie in scratch memory, `pitch` apart, with zeros on both sides of each pixel.
  static constexpr int64_t kAlignment = 16;
  int64_t margin() const { return round_up(std::max(before, after), kAlignment); }
  int64_t pitch() const { return margin() + round_up(channels, kAlignment); }
  int64_t batch() const { return divide_up(1024, pitch()); }
  int64_t scratch_floats() const { return batch() * pitch() + margin(); }
};

using LrnKernel = void (*)(const LrnParameters& parameters, const float* x, float* y, int64_t pixels, float* scratch);

LrnKernel lrn_kernel(const LrnParameters& parameters);

}  // namespace tercel::kernels
