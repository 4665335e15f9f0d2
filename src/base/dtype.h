// Element types: their classes, and conversions between them.
#pragma once

#include <cstdint>
#include <vector>

#include "tercel/tensor.h"

namespace tercel {

constexpr bool is_float(DType dtype) { return dtype <= DType::kBFloat16; }
constexpr bool is_integer(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kUInt64; }
constexpr bool is_signed_integer(DType dtype) { return dtype >= DType::kInt8 && dtype <= DType::kInt64; }

// Converts `count` elements. Floats round to nearest even. To an integer type, floats truncate and saturate (NaN
// gives 0) and integers wrap.
void convert(DType from, const void* source, DType to, void* target, size_t count);

// A tensor's elements converted to T.
template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  std::vector<T> values(tensor.size());
  convert(tensor.dtype(), tensor.data(), dtype_of<T>(), values.data(), values.size());
  return values;
}

// Reference kernels compute in four work types, each of which holds a class of element types exactly. Calls
// `body(W{})` with the one for `dtype`.
template <class Body>
void with_work_type(DType dtype, Body&& body) {
  if (dtype == DType::kFloat64) return body(double{});
  if (is_float(dtype)) return body(float{});
  if (dtype == DType::kUInt64) return body(uint64_t{});
  return body(int64_t{});
}

}  // namespace tercel
