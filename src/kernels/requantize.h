// Taking int32 sums to bytes. All 8-bit kernels compute in uint8: an int8 is that with its top bit flipped.
#pragma once

#include <cstdint>

namespace tercel::kernels {

// The arithmetics of Rescale, with cheaper special cases of the fixed-point one.
enum class Scaling : uint8_t {
  kFixed,
  kFixedSmall,      // All multipliers are in [0, 0.5).
  kFixedRectified,  // The same, and what is below zero is clamped away, so its rounding doesn't matter.
  kFloatTiesToEven,
  kFloatTiesAway,
};

// y = clamp(scale(sum) + zero, low, high) ^ flip
struct Requantization {
  Scaling scaling;
  // One of each for every column, and on to a multiple of four vectors. For floats, `mantissas` has their bits.
  const int32_t* mantissas;
  const int32_t* exponents;
  uint8_t zero;
  uint8_t low;
  uint8_t high;
  uint8_t flip;

  Requantization from_column(int64_t column) const {
    return {scaling, mantissas + column, exponents + column, zero, low, high, flip};
  }
};

using RequantizeKernel = void (*)(const Requantization& requantization, const int32_t* sums, int64_t sums_stride,
                                  uint8_t* y, int64_t y_stride, int64_t rows, int64_t columns);

RequantizeKernel requantize_kernel(Scaling scaling);

}  // namespace tercel::kernels
