// Constants that a file stores in less room than their elements take.
#pragma once

#include "base/bytes.h"
#include "formats/tflite/schema.h"
#include "ir/type.h"

namespace tercel::formats::tflite {

// int8 elements from two to a byte, the low half first. Throws unless the bytes fill the shape.
Tensor unpack_int4(const Shape& shape, std::span<const std::byte> packed);

// The dense tensor, with zeros where no value is stored. Throws if the description or an index in it is impossible.
Tensor densify(const ir::TensorType& type, const schema::Sparsity& sparsity, std::span<const std::byte> values);

}  // namespace tercel::formats::tflite
