// Element types and stored tensors. What these refuse, they refuse by a phrase that can follow "with".
#pragma once

#include <map>

#include "formats/onnx/storage.h"
#include "ir/constant.h"

namespace tercel::formats::onnx {

// `data_type` is a TensorProto.DataType. Throws if the IR has no such element type.
DType to_dtype(int64_t data_type);

// Whether it is an integer type of 4 or 2 bits.
bool is_packed_integer(int64_t data_type);

// A model's tensors. Each is decoded once, however often its graph is read, so that it is also packed once.
class Constants {
 public:
  explicit Constants(Storage storage) : storage_(std::move(storage)) {}

  // Elements that lie in a file as they would in memory are not copied.
  ir::Constant::Ptr get(const proto::Tensor& tensor);
  // Packed integers, as int8 or uint8.
  ir::Constant::Ptr unpacked(const proto::Tensor& tensor);

 private:
  using Decode = ir::Constant::Ptr (*)(const proto::Tensor&, Storage&);
  ir::Constant::Ptr decoded(const proto::Tensor& tensor, Decode decode);

  Storage storage_;
  // By their place in the file, and whether they were unpacked.
  std::map<std::pair<const char*, bool>, ir::Constant::Ptr> decoded_;
};

}  // namespace tercel::formats::onnx
