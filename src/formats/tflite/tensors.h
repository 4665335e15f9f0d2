#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/tflite/quantization.h"
#include "formats/tflite/scope.h"

namespace tercel::formats::tflite {

// Throws if the IR has no such element type.
DType to_dtype(schema::TensorType type);

// That of the handle of a resource variable.
inline constexpr DType kHandleType = DType::kInt32;

// The value that each tensor of a subgraph has in the IR. Indices must come from the File, which has checked them.
class Tensors {
 public:
  Tensors(const Scope& scope, const schema::Subgraph& subgraph);

  const schema::Tensor& operator[](int32_t index) const { return *tensors_[index]; }
  std::string name(int32_t index) const { return std::string(view(tensors_[index]->name())); }

  ir::TensorType declared_type(int32_t index) const;

  // What keeps Tercel from computing with the tensor, if anything: "external", "STRING".
  std::optional<std::string> obstacle(int32_t index) const;

  // A constant joins the graph when it is first asked for. Throws if nothing has given the tensor a value.
  ir::ValueId value(int32_t index);
  // A variable that is an input of the subgraph is the caller's to keep.
  bool is_state(int32_t index) const { return (*this)[index].is_variable() && !is_input_[index]; }
  // Throws unless the tensor is a variable.
  void update_variable(int32_t index, ir::ValueId value);

  // These throw, with the tensor's name, if its quantization is impossible.
  void check_quantization(int32_t index, bool is_result) const;
  // Empty if it has none.
  Quantization quantization(int32_t index) const;
  // Throws unless there is one scale for the whole tensor.
  Affine affine(int32_t index) const;

  // Both throw if the tensor has a value already. Only the declared element type must hold for a result: TFLite
  // computes shapes anew, so those in a file may be stale or missing.
  void define_input(int32_t index, const Shape* other_shape = nullptr);
  void define_result(int32_t index, ir::ValueId value);

  void define_output(int32_t index);

  // Lets reading go on past an operator that is refused. The graph is then of no use.
  void define_stand_in(int32_t index);

 private:
  std::string describe(int32_t index) const;
  ir::TensorType stored_type(int32_t index) const;
  ir::Constant::Ptr constant(int32_t index);
  size_t variable(int32_t index);
  void define(int32_t index, ir::ValueId value);
  void publish_quantization(int32_t index, ir::ValueId port);

  Scope scope_;
  const File& file_;
  const flatbuffers::Vector<flatbuffers::Offset<schema::Tensor>>& tensors_;
  ir::Builder& builder_;
  std::vector<ir::ValueId> values_;
  std::vector<bool> is_input_;
  std::vector<bool> computed_;  // Whether it is an input or a result.
};

}  // namespace tercel::formats::tflite
