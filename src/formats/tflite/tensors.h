#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/tflite/file.h"
#include "formats/tflite/quantization.h"
#include "ir/builder.h"

namespace tercel::formats::tflite {

// Throws if the IR has no such element type.
DType to_dtype(schema::TensorType type);

// The value that each tensor of a subgraph has in the IR. Indices must come from the File, which has checked them.
class Tensors {
 public:
  Tensors(const File& file, const schema::Subgraph& subgraph, ir::Builder& builder);

  const schema::Tensor& operator[](int32_t index) const { return *tensors_[index]; }
  std::string name(int32_t index) const { return std::string(view(tensors_[index]->name())); }

  // What keeps Tercel from computing with the tensor, if anything: "variable", "external", "STRING".
  std::optional<std::string> obstacle(int32_t index) const;

  // A constant joins the graph when it is first asked for. Throws if nothing has given the tensor a value.
  ir::ValueId value(int32_t index);

  // These throw, with the tensor's name, if its quantization is impossible.
  void check_quantization(int32_t index, bool is_result) const;
  // Empty if it has none.
  Quantization quantization(int32_t index) const;
  // Throws unless there is one scale for the whole tensor.
  Affine affine(int32_t index) const;

  // Both throw if the tensor has a value already. Only the declared element type must hold for a result: TFLite
  // computes shapes anew, so those in a file may be stale or missing.
  void define_input(int32_t index);
  void define_result(int32_t index, ir::ValueId value);

  void define_output(int32_t index);

  // Lets reading go on past an operator that is refused. The graph is then of no use.
  void define_stand_in(int32_t index);

 private:
  std::string describe(int32_t index) const;
  ir::TensorType declared_type(int32_t index) const;
  void define(int32_t index, ir::ValueId value);
  void publish_quantization(int32_t index, ir::ValueId port);

  const File& file_;
  const flatbuffers::Vector<flatbuffers::Offset<schema::Tensor>>& tensors_;
  ir::Builder& builder_;
  std::vector<ir::ValueId> values_;
  std::vector<bool> computed_;  // Whether it is an input or a result.
};

}  // namespace tercel::formats::tflite
