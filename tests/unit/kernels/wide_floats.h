#pragma once

#include <limits>

#include "unit/support/random.h"

namespace tercel::test {

// Floats in [-range, range], of which up to `specials` are NaN, an infinity or a zero.
inline Tensor wide_floats(Random& random, const Shape& shape, float range, int specials = 0) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  Tensor tensor = random.tensor(DType::kFloat32, shape);
  auto* const values = static_cast<float*>(tensor.mutable_data());
  const int64_t count = element_count(shape);
  for (int64_t i = 0; i < count; ++i) values[i] *= range;
  for (int i = 0; i < specials; ++i) {
    values[random.between(0, count - 1)] =
        random.pick({std::numeric_limits<float>::quiet_NaN(), kInfinity, -kInfinity, -kInfinity, 0.0F, -0.0F});
  }
  return tensor;
}

}  // namespace tercel::test
