#include "formats/onnx/order.h"

#include "base/check.h"
#include "formats/onnx/name_map.h"

namespace tercel::formats::onnx {

std::vector<const proto::Node*> topological_order(const proto::Graph& graph) {
  NameMap<const proto::Node*> producers;
  // These have no producer. A node that claims to be one is at fault, but not for a cycle.
  producers.add("", nullptr);
  for (const proto::ValueInfo& input : graph.inputs) producers.add(input.name, nullptr);
  for (const proto::Tensor& initializer : graph.initializers) producers.add(initializer.name, nullptr);
  for (const proto::Node& node : graph.nodes) {
    for (const std::string_view name : node.outputs) producers.add(name, &node);
  }

  // Depth first, on a stack of our own: a chain of nodes may be as long as the file.
  enum class State { kNew, kOnPath, kPlaced };
  struct Visit {
    const proto::Node* node;
    size_t next_input = 0;
  };
  std::vector<State> states(graph.nodes.size(), State::kNew);
  std::vector<Visit> path;
  const auto enter = [&](const proto::Node& node) {
    if (states[node.position] != State::kNew) return;
    states[node.position] = State::kOnPath;
    path.push_back({&node});
  };

  std::vector<const proto::Node*> order;
  for (const proto::Node& root : graph.nodes) {
    enter(root);
    while (!path.empty()) {
      auto& [node, next_input] = path.back();
      const size_t named = node->inputs.size();
      if (next_input == named + node->captures.size()) {
        states[node->position] = State::kPlaced;
        order.push_back(node);
        path.pop_back();
        continue;
      }
      const std::string_view name = next_input < named ? node->inputs[next_input] : node->captures[next_input - named];
      ++next_input;
      const proto::Node* const* const producer = producers.find(name);
      if (producer == nullptr || *producer == nullptr) continue;
      if (states[(*producer)->position] == State::kOnPath)
        invalid(node->describe(), ": the graph has a cycle through ", in_quotes(name));
      enter(**producer);
    }
  }
  return order;
}

}  // namespace tercel::formats::onnx
