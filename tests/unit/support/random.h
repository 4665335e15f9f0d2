// Seeded random data, and the comparison of results, for all unit tests.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "base/dtype.h"
#include "base/shape.h"
#include "base/text.h"

namespace tercel::test {

// Uses none of the standard's distributions, so that a seed means the same with every library.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    const uint64_t count = static_cast<uint64_t>(high) - static_cast<uint64_t>(low) + 1;
    return static_cast<int64_t>(static_cast<uint64_t>(low) + (count == 0 ? engine_() : engine_() % count));
  }

  bool coin() { return between(0, 1) == 1; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  // Floats lie in [-1, 1], and integers anywhere in their type's range.
  Tensor tensor(DType dtype, const Shape& shape) {
    Tensor result(dtype, shape);
    if (is_float(dtype)) {
      std::vector<double> values(result.size());
      for (double& value : values) value = static_cast<double>(engine_() >> 11) * 0x1p-52 - 1;
      convert(DType::kFloat64, values.data(), dtype, result.mutable_data(), values.size());
    } else {
      std::vector<uint64_t> values(result.size());
      for (uint64_t& value : values) value = dtype == DType::kBool ? engine_() % 2 : engine_();
      convert(DType::kUInt64, values.data(), dtype, result.mutable_data(), values.size());
    }
    return result;
  }

 private:
  std::mt19937_64 engine_;
};

// Types and shapes must be equal, and so must integers. Floats may differ by `tolerance` times the largest finite
// expected magnitude, and have their NaNs and infinities in the same places.
inline ::testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.dtype() != expected.dtype() || Shape(actual.shape()) != Shape(expected.shape())) {
    return ::testing::AssertionFailure() << text("got ", actual.dtype(), actual.shape(), ", expected ",
                                                 expected.dtype(), expected.shape());
  }
  const auto compare = [](const auto& got, const auto& wanted, auto agree) {
    for (size_t i = 0; i < got.size(); ++i) {
      if (agree(got[i], wanted[i])) continue;
      return ::testing::AssertionFailure() << text("element ", i, " is ", got[i], ", expected ", wanted[i]);
    }
    return ::testing::AssertionSuccess();
  };
  if (!is_float(expected.dtype())) {
    return compare(to_vector<int64_t>(actual), to_vector<int64_t>(expected), std::equal_to());
  }
  const std::vector<double> wanted = to_vector<double>(expected);
  double largest = 0;
  for (const double value : wanted) largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  return compare(to_vector<double>(actual), wanted, [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= tolerance * largest;
  });
}

}  // namespace tercel::test
