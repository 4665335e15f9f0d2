#pragma once

#include "base/shape.h"
#include "tercel/tensor.h"

namespace tercel {

// What the library may do with a Tensor and its users may not.
struct TensorAccess {
  static Tensor uninitialized(DType dtype, const Shape& shape);
  static bool is_only_handle(const Tensor& tensor);
};

// The same elements under another shape with as many of them.
Tensor reshaped(const Tensor& tensor, const Shape& shape);

// A writable copy that shares nothing with `tensor`.
Tensor copy_of(const Tensor& tensor);

}  // namespace tercel
