#include "ir/builder.h"

#include "base/limits.h"
#include "ir/tracking.h"

namespace tercel::ir {

ValueId Builder::add_value(Value value, const Node* producer) {
  graph_.values.push_back(std::move(value));
  producers_.push_back(producer);
  return static_cast<ValueId>(graph_.values.size() - 1);
}

ValueId Builder::input(std::string name, TensorType type) {
  check_type(type);
  const ValueId id = add_value({.name = name, .type = std::move(type)}, nullptr);
  graph_.inputs.push_back({std::move(name), id});
  return id;
}

void Builder::output(std::string name, ValueId value) {
  require(value != kNoValue, "the output ", in_quotes(name), " has no value");
  graph_.outputs.push_back({std::move(name), value});
}

ValueId Builder::constant(Constant::Ptr constant) {
  Value value{.type = constant->type(), .constant = std::move(constant)};
  if (is_tracked(value.type)) value.known = value.constant->load();
  return add_value(std::move(value), nullptr);
}

ValueId Builder::integers(std::span<const int64_t> values) {
  return constant(Tensor::of<int64_t>({std::ssize(values)}, {values.begin(), values.end()}));
}

ValueId Builder::scalar(DType dtype, double value) {
  Tensor tensor(dtype, {});
  convert(DType::kFloat64, &value, dtype, tensor.mutable_data(), 1);
  return constant(tensor);
}

ValueIds Builder::add_node(Op op, ValueIds inputs) {
  while (!inputs.empty() && inputs.back() == kNoValue) inputs.pop_back();
  check_limit(Limit::kNodes, std::ssize(graph_.nodes) + 1, "the graph is too large");
  std::vector<Value> results = infer_results(op, graph_.operands(inputs));
  Node& node = graph_.nodes.emplace_back(Node{std::move(op), std::move(inputs), {}, origin_});
  for (Value& result : results) node.outputs.push_back(add_value(std::move(result), &node));
  return node.outputs;
}

void Builder::name(ValueId id, std::string_view name) {
  if (graph_.values[id].name.empty()) graph_.values[id].name = name;
}

void Builder::set_quantization(ValueId id, Quantization quantization) {
  graph_.values[id].quantization = std::make_shared<Quantization>(std::move(quantization));
}

const Value& Builder::operator[](ValueId id) const {
  require(id != kNoValue, "an operand is missing");
  return graph_[id];
}

}  // namespace tercel::ir
