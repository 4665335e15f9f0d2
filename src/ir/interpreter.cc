#include "ir/interpreter.h"

#include "base/check.h"
#include "base/process.h"
#include "base/tensor_access.h"
#include "ir/constant.h"

namespace tercel::ir {
namespace {

std::vector<Tensor> run_dynamic(const Op& op, const Operands& in) {
  std::vector<Tensor> operands(in.size());
  for (size_t i = 0; i < in.size(); ++i) {
    if (in.has(i)) operands[i] = in[i].known;
  }
  std::vector<Tensor> latest;
  return op.run(operands, op.infer(in),
                [&](const GraphPtr& graph, std::span<const Tensor> inputs) -> const std::vector<Tensor>& {
                  return latest = interpret(*graph, inputs);
                });
}

}  // namespace

std::vector<Tensor> interpret(const Graph& graph, std::span<const Tensor> inputs, const NodeObserver& observer) {
  const Uses uses(graph);
  std::vector<Value> live(graph.values.size());
  std::vector<int> reads(graph.values.size());
  const auto set = [&](ValueId id, const Tensor& tensor) {
    live[id] = {.type = graph[id].type.with_dims(to_dims(tensor.shape())), .known = tensor};
  };
  const auto get = [&](ValueId id) -> const Value* {
    if (id == kNoValue) return nullptr;
    if (!live[id].known) set(id, graph[id].constant->load());
    return &live[id];
  };

  for (size_t i = 0; i < inputs.size(); ++i) set(graph.inputs[i].value, inputs[i]);
  for (const Node& node : graph.nodes) {
    Interrupter::poll();
    std::vector<const Value*> operands;
    for (const ValueId id : node.inputs) operands.push_back(get(id));
    const Operands in(operands);
    const std::vector<Tensor> results = in_context(
        node.origin, [&] { return node.op.is_dynamic() ? run_dynamic(node.op, in) : evaluate(node.op, in); });
    if (observer) observer(node, in, results);
    for (size_t i = 0; i < results.size(); ++i) set(node.outputs[i], results[i]);
    for (const ValueId id : node.inputs) {
      if (id != kNoValue && ++reads[id] == uses.count(id)) live[id] = {};
    }
  }

  std::vector<Tensor> outputs;
  for (const Port& port : graph.outputs) outputs.push_back(copy_of(get(port.value)->known));
  return outputs;
}

}  // namespace tercel::ir
