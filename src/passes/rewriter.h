#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/check.h"
#include "ir/builder.h"
#include "ir/ops.h"

namespace tercel::passes {

using ir::kNoValue;
using ir::Node;
using ir::Value;
using ir::ValueId;
using ir::ValueIds;

// Builds a new graph from an old one, node by node. What no output depends on is left behind, and constants are folded
// as nodes are added. Values are of the new graph unless they are called old.
class Rewriter {
 public:
  // `inputs`, if given, replace the types of the old graph's, and pin those that are known or constant.
  explicit Rewriter(const ir::Graph& old, std::span<const Value> inputs = {});

  // Calls `rewrite(old_node)` for each live node in order. It returns the values that stand for the node's results.
  template <class Rewrite>
  void for_each_node(Rewrite&& rewrite) {
    for (const Node& node : old_.nodes) {
      if (!is_live(node)) continue;
      builder_.set_origin(node.origin);
      in_context(node.origin, [&] { replace(node, rewrite(node)); });
    }
  }

  // `output(old_value)` gives the value for each output.
  template <class Output>
  ir::Graph finish(Output&& output) && {
    for (const ir::Port& port : old_.outputs) builder_.output(port.name, output(port.value));
    return std::move(builder_).finish();
  }
  ir::Graph finish() &&;

  // The old graph.
  bool is_live(const Node& old_node) const;
  int use_count(ValueId old_value) const { return old_uses_[old_value]; }
  ValueId mapped(ValueId old_value);
  ValueIds copy(const Node& old_node);
  // For a value whose stand-in has other elements, which the name would then misdescribe.
  void drop_name(ValueId old_value) { nameless_.insert(old_value); }

  // The new graph.
  const Value& operator[](ValueId id) const { return builder_[id]; }
  const Node* producer(ValueId id) const { return builder_.producer(id); }
  // The producer, if the value has no reader but the one that is being rewritten.
  const Node* private_producer(ValueId id) const { return is_shared(id) ? nullptr : producer(id); }
  // The Dequantize that a constant was folded from, if the old graph still had it.
  std::optional<Node> folded_dequantize(ValueId id);
  bool is_shared(ValueId id) const { return id < std::ssize(readers_) && readers_[id] > 1; }
  ValueId value_count() const { return static_cast<ValueId>(builder_.graph().values.size()); }

  // Gives constants instead of a node where the results follow from constants and dimensions.
  ValueIds add_node(ir::Op op, ValueIds inputs);
  ValueId add(ir::Op op, ValueIds inputs) { return add_node(std::move(op), std::move(inputs))[0]; }
  // A node that takes the place of `node`, and so has its origin.
  ValueId add_instead_of(const Node& node, ir::Op op, ValueIds inputs);

  void set_origin(const std::string& origin) { builder_.set_origin(origin); }

  ValueId constant(ir::Constant::Ptr contents) { return builder_.constant(std::move(contents)); }
  ValueId constant(const Tensor& tensor) { return builder_.constant(tensor); }
  ValueId integers(std::span<const int64_t> values) { return builder_.integers(values); }
  ValueId scalar(DType dtype, double value) { return builder_.scalar(dtype, value); }
  ValueId reshape(ValueId x, const Shape& shape) { return add(ir::Reshape{}, {x, integers(shape)}); }
  ValueId pick(ValueId list, std::span<const int64_t> indices) { return add(ir::Gather{}, {list, integers(indices)}); }

 private:
  void count_old_uses();
  void bind(ValueId old_value, ValueId value);
  void replace(const Node& old_node, const ValueIds& results);
  void add_readers(ValueId id, int count);
  ValueId derive(const ir::Op& op, const ValueIds& inputs);

  const ir::Graph& old_;
  ir::Builder builder_;
  std::vector<int> old_uses_;  // By live nodes and outputs.
  ValueIds map_;
  std::unordered_set<ValueId> nameless_;
  std::unordered_map<ValueId, const Node*> old_dequantizes_;     // By their old results.
  std::unordered_map<ValueId, const Node*> folded_dequantizes_;  // By the constants that they became.
  // The live nodes of the new graph that read a value, and the old nodes and outputs that are yet to.
  std::vector<int> readers_;
};

struct Rewritten {
  ir::Graph graph;
  bool changed = false;  // In more than the loss of dead code.
};

// The node's operator if it is a T. The node may be null.
template <ir::Operator T>
const T* op_of(const Node* node) {
  return node == nullptr ? nullptr : node->op.as<T>();
}

// A copy without the nodes and constants that no output depends on. Inputs stay.
ir::Graph remove_dead_code(const ir::Graph& graph);

}  // namespace tercel::passes
