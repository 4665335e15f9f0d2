// Functions of two rows of quantized bytes.
#pragma once

#include <array>
#include <cstdint>

#include "base/functions.h"
#include "base/rescale.h"
#include "kernels/requantize.h"

namespace tercel::kernels {

// The constants of a ByteBinaryKernel. Each kernel reads those that its formula names.
struct ByteBinary {
  struct Operand {
    uint8_t flip = 0;  // Makes it unsigned.
    int32_t zero = 0;
    int left_shift = 0;
    FixedPoint multiplier;  // Zero stands for none at all.
    float scale = 1;
    int32_t weight = 0;
  };

  // A weight has to split into an int16 and a byte below it.
  static constexpr int32_t kGreatestWeight = (1 << 23) - 1;

  BinaryKind kind = BinaryKind::kAdd;
  std::array<Operand, 2> operands;
  FixedPoint multiplier;
  float scale = 1;
  int32_t bias = 0;
  int shift = 0;
  Requantization result{};  // Without its lists.
};

// `y` may be `a` or `b`.
using ByteBinaryKernel = void (*)(const ByteBinary& constants, const uint8_t* a, const uint8_t* b, uint8_t* y,
                                  int64_t count);

// In these formulas the operands are unsigned, and the result goes on to its zero point and bounds.
enum class ByteFormula : uint8_t {
  kLinear,           // ((a - 128) * weight + (b - 128) * weight + bias) >> shift
  kFixed,            // (((a - zero) << left_shift) * multiplier  op  the same of b) * multiplier
  kFixedSmall,       // The same, if all multipliers are in [0, 0.5).
  kFloatTiesToEven,  // ((a - zero) * scale  op  the same of b) / scale
  kFloatTiesAway,
  kMaximum,  // max(a, b) ^ flip. With all bits flipped that is the minimum.
};

ByteBinaryKernel byte_binary_kernel(ByteFormula formula);

}  // namespace tercel::kernels
