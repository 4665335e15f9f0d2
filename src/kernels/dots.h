// Matrix products with so few columns that vectors are better spent along the depth.
#pragma once

#include <cstdint>

#include "kernels/rows.h"

namespace tercel::kernels {

inline constexpr int64_t kMaxDotColumns = 4;

// c = clamp(a * weights + biases + addend, low, high)
struct Dots {
  Rows a;
  const float* biases;
  const float* weights;  // For each vector of each run, one of every column. Beyond the run's end they are zero.
  float* c;              // Dense.
  const float* addend;   // Null, or laid out as c.
  float low;
  float high;
};

using DotsKernel = void (*)(const Dots& dots);

DotsKernel dots_kernel(int64_t columns);

}  // namespace tercel::kernels
