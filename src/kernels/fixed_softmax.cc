// Looking up bytes is all the work here, and scalar loads do that as fast as a vector's gather.
#include "kernels/fixed_softmax.h"

#include <algorithm>
#include <limits>

#include "base/dtype.h"
#include "base/fixed_point.h"

namespace tercel::kernels {
namespace {

// Results are computed without a sign. Flipping the top bit moves them to the range of a signed type.
template <class T, class Result, bool kSigned>
void softmax(const SoftmaxTables& tables, const void* input, void* output, int64_t rows, int64_t size) {
  constexpr int kBits = 8 * sizeof(Result);
  constexpr int32_t kLargest = std::numeric_limits<Result>::max();
  constexpr int32_t kTopBit = kSigned ? 1 << (kBits - 1) : 0;
  for (int64_t row = 0; row < rows; ++row) {
    const T* const x = static_cast<const T*>(input) + row * size;
    Result* const y = static_cast<Result*>(output) + row * size;
    T least = x[0];
    T greatest = x[0];
    for (int64_t i = 0; i < size; ++i) {
      least = std::min(least, x[i]);
      greatest = std::max(greatest, x[i]);
    }
    int64_t sum = 0;
    for (int64_t i = 0; i < size; ++i) sum += tables.summands[greatest - x[i]];

    FixedPoint factor = fixed_reciprocal(sum);
    factor.exponent += kBits - tables.sum_shift;
    const auto result_at = [&](int distance) {
      const int32_t steps = multiply_rounding_twice(tables.exponentials[distance], factor);
      return static_cast<Result>(std::min(steps, kLargest) ^ kTopBit);
    };
    if (size <= greatest - least) {
      for (int64_t i = 0; i < size; ++i) y[i] = result_at(greatest - x[i]);
    } else {
      Result results[256];
      for (int distance = 0; distance <= greatest - least; ++distance) results[distance] = result_at(distance);
      for (int64_t i = 0; i < size; ++i) y[i] = results[greatest - x[i]];
    }
  }
}

template <class T>
FixedSoftmaxKernel choose(DType to) {
  if (size_of(to) == 1) return is_signed_integer(to) ? softmax<T, uint8_t, true> : softmax<T, uint8_t, false>;
  return is_signed_integer(to) ? softmax<T, uint16_t, true> : softmax<T, uint16_t, false>;
}

}  // namespace

FixedSoftmaxKernel fixed_softmax_kernel(DType from, DType to) {
  return from == DType::kUInt8 ? choose<uint8_t>(to) : choose<int8_t>(to);
}

}  // namespace tercel::kernels
