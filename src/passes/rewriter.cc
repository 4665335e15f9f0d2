#include "passes/rewriter.h"

#include <algorithm>

#include "base/tensor_access.h"

namespace tercel::passes {

Rewriter::Rewriter(const ir::Graph& old, std::span<const Value> inputs) : old_(old), map_(old.values.size(), kNoValue) {
  count_old_uses();
  for (const Node& node : old.nodes) {
    if (node.op.is<ir::Dequantize>()) old_dequantizes_[node.output()] = &node;
  }
  for (size_t i = 0; i < old.inputs.size(); ++i) {
    const ir::Port& port = old.inputs[i];
    const Value& given = inputs.empty() ? old[port.value] : inputs[i];
    const ValueId input = builder_.input(port.name, given.type);
    bind(port.value, given.constant ? constant(given.constant) : given.known ? constant(copy_of(given.known)) : input);
  }
}

void Rewriter::count_old_uses() {
  old_uses_.resize(old_.values.size());
  for (const ir::Port& port : old_.outputs) ++old_uses_[port.value];
  for (auto node = old_.nodes.rbegin(); node != old_.nodes.rend(); ++node) {
    if (!is_live(*node)) continue;
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) ++old_uses_[id];
    }
  }
}

bool Rewriter::is_live(const Node& old_node) const {
  return std::ranges::any_of(old_node.outputs, [&](ValueId id) { return old_uses_[id] > 0 && !old_[id].known; });
}

ValueId Rewriter::mapped(ValueId old_value) {
  if (old_value == kNoValue) return kNoValue;
  if (map_[old_value] == kNoValue) {
    const Value& value = old_[old_value];
    bind(old_value, value.constant ? builder_.constant(value.constant) : constant(value.known));
  }
  return map_[old_value];
}

ValueIds Rewriter::copy(const Node& old_node) {
  ValueIds inputs = old_node.inputs;
  for (ValueId& id : inputs) id = mapped(id);
  return add_node(old_node.op, std::move(inputs));
}

void Rewriter::bind(ValueId old_value, ValueId value) {
  map_[old_value] = value;
  if (!nameless_.contains(old_value)) builder_.name(value, old_[old_value].name);
  add_readers(value, old_uses_[old_value]);
  if (builder_[value].constant && old_dequantizes_.contains(old_value)) {
    folded_dequantizes_[value] = old_dequantizes_[old_value];
  }
}

std::optional<Node> Rewriter::folded_dequantize(ValueId id) {
  const auto found = folded_dequantizes_.find(id);
  if (found == folded_dequantizes_.end()) return std::nullopt;
  Node node = *found->second;
  for (ValueId& input : node.inputs) input = mapped(input);
  node.outputs = {id};
  return node;
}

void Rewriter::replace(const Node& old_node, const ValueIds& results) {
  for (size_t i = 0; i < results.size(); ++i) bind(old_node.outputs[i], results[i]);
  for (const ValueId id : old_node.inputs) {
    if (id != kNoValue && map_[id] != kNoValue) add_readers(map_[id], -1);
  }
}

// A node counts as a reader only while its own result has one, so those that a rule has bypassed hold nothing back.
void Rewriter::add_readers(ValueId id, int count) {
  readers_.resize(value_count());
  ValueIds affected;
  const auto change = [&](ValueId value, int amount) {
    if (value == kNoValue) return;
    const bool was_live = readers_[value] > 0;
    readers_[value] += amount;
    const Node* node = producer(value);
    if (node == nullptr || was_live == (readers_[value] > 0)) return;
    affected.insert(affected.end(), node->inputs.begin(), node->inputs.end());
  };
  change(id, count);
  while (!affected.empty()) {
    const ValueId operand = affected.back();
    affected.pop_back();
    change(operand, count > 0 ? 1 : -1);
  }
}

// The result as a constant, if all operands are constants. Only a small one is computed now.
ValueId Rewriter::derive(const ir::Op& op, const ValueIds& inputs) {
  if (op.is_dynamic()) return kNoValue;
  std::vector<ir::Constant::Ptr> operands;
  for (const ValueId id : inputs) {
    if (id != kNoValue && !builder_[id].constant) return kNoValue;
    operands.push_back(id == kNoValue ? nullptr : builder_[id].constant);
  }
  const std::vector<ir::TensorType> types = op.infer(builder_.graph().operands(inputs));
  if (types.size() != 1 || !types[0].is_static()) return kNoValue;
  const ir::Constant::Ptr derived = ir::Constant::derived(types[0], op, std::move(operands));
  return ir::is_tracked(types[0]) ? constant(derived->load()) : builder_.constant(derived);
}

ValueIds Rewriter::add_node(ir::Op op, ValueIds inputs) {
  if (const ValueId folded = derive(op, inputs); folded != kNoValue) return {folded};
  ValueIds results = builder_.add_node(std::move(op), std::move(inputs));
  for (ValueId& id : results) {
    if (builder_[id].known) id = constant(builder_[id].known);
  }
  return results;
}

ValueId Rewriter::add_instead_of(const Node& node, ir::Op op, ValueIds inputs) {
  builder_.set_origin(node.origin);
  return add(std::move(op), std::move(inputs));
}

ir::Graph Rewriter::finish() && {
  return std::move(*this).finish([this](ValueId old_value) { return mapped(old_value); });
}

ir::Graph remove_dead_code(const ir::Graph& graph) {
  Rewriter r(graph);
  r.for_each_node([&](const Node& node) { return r.copy(node); });
  return std::move(r).finish();
}

}  // namespace tercel::passes
