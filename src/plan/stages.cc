#include "plan/stages.h"

#include <algorithm>
#include <map>

#include "ir/builder.h"

namespace tercel::plan {
namespace {

using namespace ir;

bool has_known_shapes(const Graph& graph, const Node& node) {
  if (node.op.is_dynamic()) return false;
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

  // A constant that is handed over for an interlude stays a constant to the nodes.
  void add_input(const std::string& name, ValueId id) {
    const ValueId input = builder.input(name, whole_[id].type);
    if (!whole_[id].constant) copies_[id] = input;
  }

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

Stage::Stage(GraphPtr whole) : graph(std::move(whole)) {
  std::vector<bool> decides_shape(graph->values.size());
  for (const Node& node : graph->nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != kNoValue && node.op.is_shape_operand(i)) decides_shape[node.inputs[i]] = true;
    }
  }
  for (const Port& port : graph->inputs) pinned.push_back(decides_shape[port.value]);
}

Cut cut_at_unknown_shapes(Graph graph) {
  const auto is_known = [&](const Node& node) { return has_known_shapes(graph, node); };
  const auto first_unknown = std::ranges::find_if_not(graph.nodes, is_known);
  if (first_unknown == graph.nodes.end()) return {std::move(graph)};

  Side known(graph);
  Side rest(graph);
  std::map<ValueId, int> output_indices;
  const auto hand_over = [&](ValueId id) {
    const auto [entry, is_new] = output_indices.emplace(id, std::ssize(output_indices));
    if (is_new) {
      known.builder.output(graph[id].name, known.copy_of(id));
      rest.add_input(graph[id].name, id);
    }
    return entry->second;
  };

  std::shared_ptr<Interlude> interlude;
  for (const Port& port : graph.inputs) known.add_input(port.name, port.value);
  for (const Node& node : graph.nodes) {
    if (is_known(node) && std::ranges::all_of(node.inputs, [&](ValueId id) { return known.has(id); })) {
      known.add_node(node);
    } else if (&node == &*first_unknown && node.op.is_dynamic()) {
      interlude = std::make_shared<Interlude>(
          Interlude{.op = node.op, .origin = node.origin, .name = graph[node.output()].name});
      for (const ValueId id : node.outputs) {
        interlude->results.push_back(graph[id].type);
        rest.add_input(graph[id].name, id);
      }
      for (const ValueId id : node.inputs) interlude->operands.push_back(id == kNoValue ? -1 : hand_over(id));
    } else {
      for (const ValueId id : node.inputs) {
        if (!rest.has(id)) hand_over(id);
      }
      rest.add_node(node);
    }
  }
  for (const Port& port : graph.outputs) {
    if (!rest.has(port.value)) hand_over(port.value);
    rest.builder.output(port.name, rest.copy_of(port.value));
  }
  return {std::move(known.builder).finish(), interlude,
          std::make_shared<Stage>(std::make_shared<Graph>(std::move(rest.builder).finish()))};
}

}  // namespace tercel::plan
