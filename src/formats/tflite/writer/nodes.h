// The IR's nodes as TFLite's operators, in the forms that its kernels take.
//
// Its quantized operators want one type throughout, so a uint8 value may be held in an int8 tensor, less 128.
#pragma once

#include "formats/tflite/writer/draft.h"
#include "formats/writing/expansions.h"
#include "formats/writing/weights.h"

namespace tercel::formats::tflite {

using writing::Site;

class NodeWriter final : public writing::GraphWriter {
 public:
  NodeWriter(Draft& target, WeightStorage wanted) : draft(target), out(target.out), storage(wanted) {}

  Draft& draft;
  flatbuffers::FlatBufferBuilder& out;
  const WeightStorage storage;
  DraftSubgraph* subgraph = nullptr;  // That is being written.

  const ir::TensorType& type_of(Handle handle) const { return draft.tensors[handle].type; }
  Handle tensor(ir::TensorType type) { return draft.add_tensor(*subgraph, std::move(type)); }
  Handle constant(const Tensor& contents) override;
  // Of int32. Greater numbers saturate.
  Handle list(const Shape& numbers);
  Handle scalar(int64_t number);

  // An operand in its own type.
  Handle exact(const Site& site, size_t index) {
    return site.has(index) ? held_as(operand(site, index), site[index].dtype()) : kNoHandle;
  }
  Handles exact(const Site& site);
  // Floats that may be stored in a narrower type. Their filters are along `axis`.
  Handle weights(const Tensor& contents, int axis);
  Handle widened(const writing::StoredWeights& stored, int axis);
  // What an expansion derives from the operands, as int32. Greater numbers saturate.
  Handle narrowed(const Site& site, const writing::Expansion& expansion);
  // An operand that lists sizes or axes, as int32.
  Handle list_operand(const Site& site, size_t index);

  // The same values in a tensor of the other 8-bit type, if that is the one asked for.
  Handle held_as(Handle x, DType dtype);
  // A tensor with the same integers that has this quantization, which is given for `dtype`: x, unless it has another.
  Handle with_meaning(Handle x, DType dtype, Quantization meaning);
  // A new tensor with the same elements, and no quantization yet.
  Handle copy_of(Handle x);

  // Returns the new result.
  Handle add(schema::Builtin code, Handles inputs, ir::TensorType result, Options options = {});
  // For an operator whose result is made of the elements of its first input.
  Handle add_move(schema::Builtin code, Handles inputs, const ir::Dims& result, Options options = {});
  DraftOperator& last_operator() { return subgraph->operators.back(); }

  // Writes a graph as a new subgraph, and gives its index. An output may be the input at its own position.
  int32_t add_subgraph(const ir::Graph& graph, const std::string& name);
  // Whether the tensor is computed, and is no port of the subgraph yet.
  bool is_free(Handle x) const;

  // The tensors that hold the state of operators which are kept whole.
  std::map<std::pair<const DraftSubgraph*, const schema::Tensor*>, Handle> variables;

 private:
  Handles write_node(Site& site) override;
};

// Each gives no handles for a node that is not of its family, or that TFLite has no operator for.
Handles write_control(NodeWriter& w, Site& site);
Handles write_elementwise(NodeWriter& w, Site& site);
Handles write_layer(NodeWriter& w, Site& site);
Handles write_movement(NodeWriter& w, Site& site);
Handles write_verbatim(NodeWriter& w, Site& site);

// scaled.cc: the operands and the result of one operator, which is on floats or a Scaled.
class Layer {
 public:
  Layer(NodeWriter& w, Site& site);

  // Whether a Scaled is written on int8.
  bool is_signed() const { return held_ == DType::kInt8; }
  Handle input(size_t index);
  // Operand 1, with its axes in another order.
  Handle weights(const Shape& order);
  // Operand 2, or zeros. It comes after the weights.
  Handle bias(int64_t count);
  // What can be fused of the clamp that follows, or of a Scaled's bounds. Whoever asks for it must apply it.
  schema::Activation activation();
  // Adds the operator. A quantized one may be bound to a result with its `own` scale, given for int8.
  Handles finish(schema::Builtin code, Handles inputs, Options options = {}, std::optional<Affine> own = {});
  // For one whose result has the scale of its first input.
  Handles finish_alike(schema::Builtin code, Handles inputs, Options options = {});
  // Takes integers of any scale to the Scaled's result.
  Handle rescaled(Handle x);

 private:
  Affine in_held_type(Affine affine, DType given) const;

  NodeWriter& w_;
  Site& site_;
  const writing::Scaled* scaled_;
  DType held_ = DType::kFloat32;
  bool is_clamped_ = false;
  bool has_halves_ = false;  // As weights.
};

// The activation that is this clamp, if there is one.
std::optional<schema::Activation> as_activation(const ir::Unary& clamp);

}  // namespace tercel::formats::tflite
