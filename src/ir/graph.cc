#include "ir/graph.h"

#include "base/check.h"
#include "ir/constant.h"

namespace tercel::ir {

Operands Graph::operands(const ValueIds& ids) const {
  std::vector<const Value*> present;
  present.reserve(ids.size());
  for (const ValueId id : ids) present.push_back(id == kNoValue ? nullptr : &values.at(id));
  return Operands(std::move(present));
}

Uses::Uses(const Graph& graph) : entries_(graph.values.size()) {
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) entries_[id].producer = &node;
    for (const ValueId id : node.inputs) {
      if (id == kNoValue) continue;
      entries_[id].last_reader = &node;
      ++entries_[id].count;
    }
  }
  for (const Port& port : graph.outputs) ++entries_[port.value].count;
}

void validate(const Graph& graph) {
  std::vector<bool> defined(graph.values.size());
  const auto exists = [&](ValueId id) { return id >= 0 && static_cast<size_t>(id) < defined.size(); };
  const auto use = [&](ValueId id) { require(exists(id) && defined[id], "%", id, " is used before it is defined"); };
  const auto define = [&](ValueId id, const TensorType& type) {
    require(exists(id) && !defined[id], "%", id, " is defined twice or is no value of the graph");
    require(to_text(graph[id].type) == to_text(type), "%", id, " is ", graph[id].type, " but should be ", type);
    defined[id] = true;
  };

  for (ValueId id = 0; exists(id); ++id) {
    if (graph[id].constant) define(id, graph[id].constant->type());
  }
  for (const Port& port : graph.inputs) define(port.value, exists(port.value) ? graph[port.value].type : TensorType{});
  for (const Node& node : graph.nodes) {
    in_context(node.origin, [&] {
      for (const ValueId id : node.inputs) {
        if (id != kNoValue) use(id);
      }
      const std::vector<TensorType> types = node.op.infer(graph.operands(node.inputs));
      require(types.size() == node.outputs.size(), "expected ", types.size(), " results, got ", node.outputs.size());
      for (size_t i = 0; i < types.size(); ++i) define(node.outputs[i], types[i]);
    });
  }
  for (const Port& port : graph.outputs) use(port.value);
}

}  // namespace tercel::ir
