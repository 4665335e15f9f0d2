// Element types and stored tensors. What these refuse, they refuse by a phrase that can follow "with".
#pragma once

#include "base/bytes.h"
#include "formats/onnx/proto.h"
#include "ir/constant.h"

namespace tercel::formats::onnx {

// `data_type` is a TensorProto.DataType. Throws if the IR has no such element type.
DType to_dtype(int64_t data_type);

// Elements that lie in `file` as they would in memory are not copied.
ir::Constant::Ptr to_constant(const proto::Tensor& tensor, const Bytes& file);

// Whether it is an integer type of 4 or 2 bits.
bool is_packed_integer(int64_t data_type);
// The elements of such a tensor, as int8 or uint8.
Tensor unpack(const proto::Tensor& tensor, const Bytes& file);

}  // namespace tercel::formats::onnx
