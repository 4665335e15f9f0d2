#include "train/freeze.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>

#include "base/check.h"
#include "base/dtype.h"
#include "ir/ops/control.h"
#include "train/parameters.h"

namespace tercel::train {
namespace {

using namespace ir;

struct Layer {
  std::string origin;
  std::vector<std::string> names;  // The first is the one to show.
};

bool holds_weights(const Graph& graph, const Node& node) {
  if (node.op.is<Loop>()) return !parameters_of(*node.op.as<Loop>()->body).empty();
  if (const auto* const choice = node.op.as<If>()) {
    return !parameters_of(*choice->then_branch).empty() || !parameters_of(*choice->else_branch).empty();
  }
  for (size_t i = 0; i < node.inputs.size() && !node.op.is_elementwise(); ++i) {
    if (node.inputs[i] == kNoValue || node.op.moves_operand(i)) continue;
    const Value& operand = graph[node.inputs[i]];
    if (operand.constant && is_float(operand.dtype()) && operand.rank() >= 2) return true;
  }
  return false;
}

std::set<std::string> trainable_origins(const Graph& graph) {
  std::set<std::string> origins;
  for (const Parameter& parameter : parameters_of(graph)) origins.insert(parameter.layer);
  return origins;
}

// Under each origin: the names of the operands that don't depend on the inputs, and then those of the results.
void add_names(const Graph& graph, std::map<std::string, std::vector<std::string>>& names) {
  std::vector<bool> varies(graph.values.size());
  for (const Port& port : graph.inputs) varies[port.value] = true;
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id == kNoValue) continue;
      if (!varies[id]) names[node.origin].push_back(graph[id].name);
      for (const ValueId result : node.outputs) varies[result] = varies[result] || varies[id];
    }
  }
  for (const Node& node : graph.nodes) names[node.origin].push_back(graph[node.output()].name);
}

std::vector<Layer> layers_of(const Graph& source, const Graph& graph) {
  std::map<std::string, std::vector<std::string>> names;
  add_names(source, names);
  add_names(graph, names);
  const std::set<std::string> trainable = trainable_origins(graph);
  std::vector<Layer> layers;
  for (const Node& node : graph.nodes) {
    if (!names.contains(node.origin) || (!trainable.contains(node.origin) && !holds_weights(graph, node))) continue;
    Layer& layer = layers.emplace_back(Layer{node.origin, std::move(names.extract(node.origin).mapped())});
    const size_t first = node.origin.find('\'');
    const size_t last = node.origin.rfind('\'');
    if (first != last) layer.names.push_back(node.origin.substr(first + 1, last - first - 1));
    layer.names.push_back(node.origin);
    std::erase(layer.names, "");
  }
  return layers;
}

bool matches(const std::string& pattern, const std::string& name) {
  const auto fits = [&](const std::string& wanted) { return fnmatch(wanted.c_str(), name.c_str(), 0) == 0; };
  return name == pattern || fits(pattern) || (!pattern.empty() && fits(pattern + "[/.]*"));
}

std::string names_text(const std::vector<Layer>& layers) {
  constexpr size_t kMostShown = 12;
  std::vector<std::string> names;
  for (const Layer& layer : layers) {
    if (names.size() < kMostShown) names.push_back(in_quotes(layer.names.empty() ? "" : layer.names[0]));
  }
  return join(names, ", ") + (layers.size() > kMostShown ? text(" and ", layers.size() - kMostShown, " more") : "");
}

}  // namespace

std::set<std::string> frozen_layers(const Graph& source, const Graph& graph, const std::vector<std::string>& patterns,
                                    std::vector<std::string>& notes) {
  std::set<std::string> frozen;
  if (patterns.empty()) return frozen;
  std::vector<Layer> layers = layers_of(source, graph);
  for (const std::string& pattern : patterns) {
    bool is_known = false;
    for (const Layer& layer : layers) {
      if (std::ranges::none_of(layer.names, [&](const std::string& name) { return matches(pattern, name); })) continue;
      frozen.insert(layer.origin);
      is_known = true;
    }
    if (!is_known) {
      fail(ErrorKind::kInvalidInput, "there is no layer ", in_quotes(pattern), " to freeze; those with weights are ",
           layers.empty() ? "none" : names_text(layers));
    }
  }
  const size_t count = layers.size();
  std::erase_if(layers, [&](const Layer& layer) { return !frozen.contains(layer.origin); });
  notes.push_back(text("frozen: ", layers.size(), " of ", count, " layers: ", names_text(layers)));
  return frozen;
}

void check_all_weights_train(const Graph& graph, const std::set<std::string>& frozen) {
  const std::set<std::string> trainable = trainable_origins(graph);
  for (const Node& node : graph.nodes) {
    if (trainable.contains(node.origin) || frozen.contains(node.origin) || !holds_weights(graph, node)) continue;
    unsupported(node.origin,
                " has no gradient for its weights: freeze it and what comes before it, or train a new head");
  }
}

}  // namespace tercel::train
