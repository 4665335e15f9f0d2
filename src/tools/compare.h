// Bringing the tensors of two models to the same terms.
#pragma once

#include "base/shape.h"
#include "tercel/model.h"

namespace tercel::tools {

// max|got - want| / max|want|, for elements of any two types, which are taken as they are: see `real_values`.
// Infinite if the shapes, the NaNs or the infinities differ, or if only `want` is all zeros. 0 for empty tensors.
double relative_error(const Tensor& got, const Tensor& want);

// What the integers stand for, as float32. A tensor that isn't quantized comes back as it is.
Tensor real_values(const Tensor& tensor, const Quantization& quantization);

// A copy in which axis i is the old axis `permutation[i]`.
Tensor transposed(const Tensor& tensor, const Shape& permutation);

// How the channels of a tensor with four dimensions move. Other tensors stay as they are.
enum class ChannelMove {
  kAsShapesSay,  // Not at all if the tensor fits the port as it is, or in neither other way.
  kNone,
  kToLast,
  kToFirst,
};

// A tensor of the port `from`, in the element type, quantization and layout of the port `to`. Integers round to the
// nearest and saturate, so to compare results, give a `to` of type float32 without quantization.
Tensor adapted(const Tensor& tensor, const TensorInfo& from, const TensorInfo& to,
               ChannelMove move = ChannelMove::kAsShapesSay);

}  // namespace tercel::tools
