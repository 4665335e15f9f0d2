#include "formats/onnx/order.h"

#include <unordered_map>

#include "base/check.h"

namespace tercel::formats::onnx {

std::vector<const proto::Node*> topological_order(const proto::Graph& graph) {
  std::unordered_map<std::string_view, const proto::Node*> producers;
  for (const proto::Node& node : graph.nodes) {
    for (const std::string_view name : node.outputs) producers.emplace(name, &node);
  }
  // These have no producer. A node that claims to be one is at fault, but not for a cycle.
  producers.erase("");
  for (const proto::ValueInfo& input : graph.inputs) producers.erase(input.name);
  for (const proto::Tensor& initializer : graph.initializers) producers.erase(initializer.name);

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
      if (const auto found = producers.find(name); found != producers.end()) {
        if (states[found->second->position] == State::kOnPath) {
          invalid(node->describe(), ": the graph has a cycle through ", in_quotes(found->first));
        }
        enter(*found->second);
      }
    }
  }
  return order;
}

}  // namespace tercel::formats::onnx
