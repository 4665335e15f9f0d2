// Functions on 32-bit fixed-point numbers. Qm has m integer bits, a sign, and 31 - m bits of fraction.
// These are the approximations that gemmlowp made common. Quantized models are defined by their very bits, so every
// rounding in them counts.
#pragma once

#include <cstdint>
#include <span>

#include "base/rescale.h"

namespace tercel {

// exp(x) in Q0, for x <= 0 in Q5.
int32_t fixed_exp(int32_t x);

// log(x / 2^fraction_bits) in Q5, for a quotient of at least 1.
int32_t fixed_log(int64_t x, int fraction_bits);

// 1 / x and 1 / sqrt(x), for x > 0. The mantissas may use fewer than 31 bits.
FixedPoint fixed_reciprocal(int64_t x);
FixedPoint fixed_inverse_sqrt(int64_t x);

// A function on int16 that is given by its values at every 128th argument, and at one more past the last.
inline constexpr int kKnotCount = 513;
int16_t interpolate_knots(std::span<const int16_t> knots, int16_t x);

}  // namespace tercel
