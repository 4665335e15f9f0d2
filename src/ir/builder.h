#pragma once

#include <string>
#include <vector>

#include "ir/constant.h"
#include "ir/graph.h"

namespace tercel::ir {

// Makes a graph node by node. Each node is checked and typed as it is added, so a finished graph is valid.
// References to values stay valid while it grows.
class Builder {
 public:
  ValueId input(std::string name, TensorType type);
  void output(std::string name, ValueId value);

  ValueId constant(Constant::Ptr constant);
  ValueId constant(const Tensor& tensor) { return constant(Constant::stored(tensor)); }
  // A list of int64.
  ValueId integers(std::span<const int64_t> values);
  ValueId integers(std::initializer_list<int64_t> values) { return integers(std::span(values)); }
  // A constant of rank 0.
  ValueId scalar(DType dtype, double value);

  // Throws what the operator's shape rule throws.
  ValueIds add_node(Op op, ValueIds inputs);
  ValueId add(Op op, ValueIds inputs) { return add_node(std::move(op), std::move(inputs))[0]; }

  // The origin of the nodes that are added from now on.
  void set_origin(std::string origin) { origin_ = std::move(origin); }
  const std::string& origin() const { return origin_; }
  // Names the value unless it has a name.
  void name(ValueId id, std::string_view name);
  void set_quantization(ValueId id, Quantization quantization);

  const Value& operator[](ValueId id) const;
  // Null for inputs and constants.
  const Node* producer(ValueId id) const { return producers_[id]; }
  const Graph& graph() const { return graph_; }

  Graph finish() && { return std::move(graph_); }

 private:
  ValueId add_value(Value value, const Node* producer);

  Graph graph_;
  std::vector<const Node*> producers_;
  std::string origin_;
};

}  // namespace tercel::ir
