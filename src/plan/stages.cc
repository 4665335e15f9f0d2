#include "plan/stages.h"

#include <algorithm>

#include "ir/builder.h"

namespace tercel::plan {
namespace {

using namespace ir;

bool has_known_shapes(const Graph& graph, const Node& node) {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != kNoValue && node.op.is_shape_operand(i) && !graph[node.inputs[i]].known) return false;
  }
  return std::all_of(node.outputs.begin(), node.outputs.end(), [&](ValueId id) { return graph[id].type.is_static(); });
}

// One side of the cut, as it is copied from the whole graph.
class Side {
 public:
  explicit Side(const Graph& whole) : whole_(whole), copies_(whole.values.size(), kNoValue) {}

  bool has(ValueId id) const { return id == kNoValue || copies_[id] != kNoValue || whole_[id].constant; }

  ValueId copy_of(ValueId id) {
    if (id == kNoValue) return kNoValue;
    if (copies_[id] == kNoValue) copies_[id] = builder.constant(whole_[id].constant);
    return copies_[id];
  }

  void add_input(const std::string& name, ValueId id) { copies_[id] = builder.input(name, whole_[id].type); }

  void add_node(const Node& node) {
    ValueIds inputs;
    for (const ValueId id : node.inputs) inputs.push_back(copy_of(id));
    builder.set_origin(node.origin);
    const ValueIds results = builder.add_node(node.op, std::move(inputs));
    for (size_t i = 0; i < results.size(); ++i) {
      copies_[node.outputs[i]] = results[i];
      builder.name(results[i], whole_[node.outputs[i]].name);
    }
  }

  Builder builder;

 private:
  const Graph& whole_;
  std::vector<ValueId> copies_;
};

}  // namespace

Stage::Stage(Graph whole) : graph(std::move(whole)) {
  std::vector<bool> decides_shape(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNoValue && node.op.is_shape_operand(i)) decides_shape[node.inputs[i]] = true;
    }
  }
  for (const Port& port : graph.inputs) pinned.push_back(decides_shape[port.value]);
}

Cut cut_at_unknown_shapes(Graph graph) {
  const auto is_known = [&](const Node& node) { return has_known_shapes(graph, node); };
  if (std::all_of(graph.nodes.begin(), graph.nodes.end(), is_known)) return {std::move(graph), nullptr};

  Side known(graph);
  Side rest(graph);
  const auto hand_over = [&](ValueId id) {
    if (rest.has(id)) return;
    known.builder.output(graph[id].name, known.copy_of(id));
    rest.add_input(graph[id].name, id);
  };

  for (const Port& port : graph.inputs) known.add_input(port.name, port.value);
  for (const Node& node : graph.nodes) {
    if (is_known(node) &&
        std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) { return known.has(id); })) {
      known.add_node(node);
    } else {
      for (const ValueId id : node.inputs) hand_over(id);
      rest.add_node(node);
    }
  }
  for (const Port& port : graph.outputs) {
    hand_over(port.value);
    rest.builder.output(port.name, rest.copy_of(port.value));
  }
  return {std::move(known.builder).finish(), std::make_shared<Stage>(std::move(rest.builder).finish())};
}

}  // namespace tercel::plan
