// Constants in the forms that files store.
#pragma once

#include "base/dtype.h"
#include "formats/writing/write.h"

namespace tercel::formats::writing {

// Float weights as they are stored: float32, float16, or int8 with a scale for each index of an axis.
struct StoredWeights {
  Tensor elements;
  std::vector<float> scales;
};

// Few weights, and ones that the narrower type can't hold, stay as they are.
StoredWeights store_weights(const Tensor& weights, int axis, WeightStorage storage);

// Null unless `storage` allows it, and float16 holds them well enough for that.
Tensor as_halves(const Tensor& reals, WeightStorage storage);

Tensor transposed(const Tensor& tensor, const Shape& order);
// By the rules of `convert`.
Tensor converted(const Tensor& tensor, DType dtype);
// Integers beyond int32 become the nearest one.
Tensor saturated_to_int32(const Tensor& tensor);

template <class T>
Tensor tensor_from(DType dtype, const Shape& shape, const std::vector<T>& values) {
  return converted(Tensor::of({shape.begin(), shape.end()}, values), dtype);
}

inline std::string_view bytes_in(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), tensor.byte_size()};
}

}  // namespace tercel::formats::writing
