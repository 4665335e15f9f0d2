// The elementwise functions, named once for the IR and the kernels.
#pragma once

#include <cstdint>

namespace tercel {

enum class UnaryKind : uint8_t {
  // For all numbers.
  kAbs,
  kNeg,
  kSign,
  kClamp,  // min(max(x, alpha), beta). NaN stays NaN.
  // For floats.
  kFloor,
  kCeil,
  kRound,  // Ties to even.
  kReciprocal,
  kSqrt,
  kRsqrt,
  kExp,
  kLog,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErf,
  kTanh,
  kSigmoid,
  kSilu,  // x * sigmoid(x)
  kSoftplus,
  kGelu,
  kGeluTanh,     // The approximation of GELU by tanh.
  kElu,          // x < 0 ? alpha * (exp(x) - 1) : x
  kLeakyRelu,    // x < 0 ? alpha * x : x
  kHardSigmoid,  // clamp(alpha * x + beta, 0, 1)
  kHardSwish,    // x * clamp(x / 6 + 1 / 2, 0, 1)
  // Logical for bool, bitwise for integers.
  kNot,
};

enum class BinaryKind : uint8_t {
  // For all numbers. Integer division by zero is an error.
  kAdd,
  kSub,
  kMul,
  kDiv,  // Integers round towards zero.
  kFloorDiv,
  kMod,       // With the sign of a.
  kFloorMod,  // With the sign of b.
  kPow,
  kMax,  // NaN if either is.
  kMin,
  kPRelu,  // a < 0 ? a * b : a
  // For floats.
  kAtan2,
  // For integers. A shift by the width or more leaves only the sign, and a negative one is an error.
  kShiftLeft,
  kShiftRight,
  // Comparisons.
  kEqual,
  kLess,
  kLessEqual,
  // Logical for bool, bitwise for integers.
  kAnd,
  kOr,
  kXor,
};

}  // namespace tercel
