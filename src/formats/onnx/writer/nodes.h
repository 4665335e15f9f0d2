// The IR's nodes as ONNX's, in the forms that ONNX Runtime has kernels for.
#pragma once

#include "formats/onnx/writer/draft.h"
#include "formats/writing/expansions.h"

namespace tercel::formats::onnx {

using writing::Site;

class NodeWriter final : public writing::GraphWriter {
 public:
  explicit NodeWriter(WeightStorage storage) : storage_(storage) {}

  // Writes the main graph, and gives the model with it.
  const Draft& write_main(const ir::Graph& graph);
  size_t handle_count() const { return count_; }

  std::set<Handle> dequantized;  // The results of DequantizeLinear.

  Handle constant(const Tensor& contents) override;
  // One that is shared with no other node.
  Handle own_constant(const Tensor& contents);
  Handle list(const Shape& numbers);
  // An operand that may be stored in a narrower type. Its filters are along `axis`.
  Handle weights(const Site& site, size_t index, int axis);
  Handle weights(const Tensor& contents, int axis);
  // An operand that lists sizes or positions, as int64.
  Handle list_operand(const Site& site, size_t index);

  Handle add(std::string_view type, Handles inputs, Settings settings = {}) {
    return add_node(type, std::move(inputs), 1, std::move(settings))[0];
  }
  Handles add_node(std::string_view type, Handles inputs, size_t results, Settings settings = {});

 private:
  Handles write_node(Site& site) override;
  Handles write_if(const Site& site);
  Handles write_loop(const Site& site);
  // Fills `draft` with a graph whose inputs are these tensors, its own or those around it.
  void write_into(DraftGraph& draft, const ir::Graph& graph, const Handles& inputs);

  WeightStorage storage_;
  Draft draft_;
  DraftGraph* current_ = &draft_.main;
  Handle count_ = 0;
  std::multimap<size_t, Handle> constants_by_hash_;
};

// Each gives no handles for a node that is not of its family.
Handles write_elementwise(NodeWriter& w, Site& site);
Handles write_layer(NodeWriter& w, Site& site);
Handles write_movement(NodeWriter& w, Site& site);

// For a node on float64 that ONNX Runtime has no kernel for.
Handles in_float32(NodeWriter& w, Site& site);
// The type in which ONNX Runtime has most arithmetic on this one.
DType arithmetic_type(DType dtype);

}  // namespace tercel::formats::onnx
