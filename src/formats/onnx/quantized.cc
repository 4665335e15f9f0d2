#include "formats/onnx/quantized.h"

#include <algorithm>

namespace tercel::formats::onnx {
namespace {

using namespace ir;

Tensor contents(const Builder& b, ValueId id, int& budget) {
  constexpr int64_t kMaxSize = 1 << 22;
  const Value& value = b[id];
  if (value.known) return value.known;
  if (value.constant) return value.constant->load();
  const Node* node = b.producer(id);
  if (node == nullptr || node->outputs.size() != 1 || node->op.is_dynamic() || --budget < 0) return {};
  if (!value.type.is_static() || value.type.size() > kMaxSize) return {};
  std::vector<Value> values(node->inputs.size());
  std::vector<const Value*> operands(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (node->inputs[i] == kNoValue) continue;
    values[i] = {.type = b[node->inputs[i]].type, .known = contents(b, node->inputs[i], budget)};
    if (!values[i].known) return {};
    operands[i] = &values[i];
  }
  return evaluate(node->op, Operands(operands))[0];
}

std::vector<const Node*> needed_nodes(const Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const Port& port : graph.outputs) needed[port.value] = true;
  std::vector<const Node*> nodes;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId id) -> bool { return needed[id]; })) continue;
    nodes.push_back(&*node);
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) needed[id] = true;
    }
  }
  std::ranges::reverse(nodes);
  return nodes;
}

}  // namespace

Tensor constant_contents(const Builder& b, ValueId id) {
  int budget = 16;
  return contents(b, id, budget);
}

ValueIds copy_needed_nodes(const Graph& graph, Builder& b, const ValueIds& inputs) {
  ValueIds copies(graph.values.size(), kNoValue);
  const auto bind = [&](ValueId id, ValueId copy) {
    copies[id] = copy;
    b.name(copy, graph[id].name);
    if (graph[id].quantization) b.set_quantization(copy, *graph[id].quantization);
  };
  const auto copy_of = [&](ValueId id) {
    if (id == kNoValue) return id;
    if (copies[id] == kNoValue) bind(id, b.constant(graph[id].constant));
    return copies[id];
  };
  for (size_t i = 0; i < inputs.size(); ++i) bind(graph.inputs[i].value, inputs[i]);
  for (const Node* node : needed_nodes(graph)) {
    ValueIds operands = node->inputs;
    for (ValueId& id : operands) id = copy_of(id);
    b.set_origin(node->origin);
    const ValueIds results = b.add_node(node->op, operands);
    for (size_t i = 0; i < results.size(); ++i) bind(node->outputs[i], results[i]);
  }
  ValueIds outputs;
  for (const Port& port : graph.outputs) outputs.push_back(copy_of(port.value));
  return outputs;
}

Graph without_bypassed_nodes(const Graph& graph) {
  Builder b;
  ValueIds inputs;
  for (const Port& port : graph.inputs) inputs.push_back(b.input(port.name, graph[port.value].type));
  const ValueIds outputs = copy_needed_nodes(graph, b, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) b.output(graph.outputs[i].name, outputs[i]);
  return std::move(b).finish();
}

}  // namespace tercel::formats::onnx
