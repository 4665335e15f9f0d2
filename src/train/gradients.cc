#include "train/gradients.h"

#include <map>

#include "formats/writing/expansions.h"
#include "ir/ops/layer_norm.h"
#include "train/gradient_rules.h"

namespace tercel::train {
namespace {

using namespace ir;

GradientRule rule_for(const Op& op) {
  for (const auto family : {elementwise_rule, layer_rule, movement_rule}) {
    if (const GradientRule rule = family(op)) return rule;
  }
  return nullptr;
}

// These are differentiated in the operators that spell them out.
bool is_composite(const Op& op) { return op.is<LayerNorm, Lrn>(); }

// Whether a small change of the operands can change the result. Rounding to a scale is meant to pass on its value, and
// so is taken to, and then refused.
bool passes_changes_on(const Graph& graph, const Node& node, const std::vector<bool>& varying) {
  const auto is_real = [&](ValueId id) { return id != kNoValue && varying[id] && is_float(graph[id].dtype()); };
  const bool gives_reals = is_float(graph[node.output()].dtype()) || node.op.is<Quantize>();
  const bool reads_integers =
      std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNoValue && varying[id] && !is_real(id); });
  return reads_integers ? !node.op.is<ShapeOf>() : gives_reals && std::ranges::any_of(node.inputs, is_real);
}

// The values that depend on the inputs, and on which the first output depends.
std::vector<bool> values_between(const Graph& graph, std::span<const size_t> inputs) {
  std::vector<bool> varying(graph.values.size());
  for (const size_t index : inputs) varying[graph.inputs[index].value] = true;
  for (const Node& node : graph.nodes) {
    const bool varies = passes_changes_on(graph, node, varying);
    for (const ValueId id : node.outputs) varying[id] = varies && (id == node.output() || is_float(graph[id].dtype()));
  }
  std::vector<bool> between(graph.values.size());
  between[graph.outputs[0].value] = varying[graph.outputs[0].value];
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](ValueId id) { return between[id]; })) continue;
    for (const ValueId id : node->inputs) {
      if (id != kNoValue && varying[id]) between[id] = true;
    }
  }
  return between;
}

// A copy that is still open for more nodes.
Builder without_composites(const Graph& graph) {
  Builder b;
  ValueIds copies(graph.values.size(), kNoValue);
  const auto copy_of = [&](ValueId id) {
    if (id != kNoValue && copies[id] == kNoValue) copies[id] = b.constant(graph[id].constant);
    return id == kNoValue ? kNoValue : copies[id];
  };
  for (const Port& port : graph.inputs) copies[port.value] = b.input(port.name, graph[port.value].type);
  for (const Node& old : graph.nodes) {
    Node node{old.op, old.inputs};
    for (ValueId& id : node.inputs) id = copy_of(id);
    b.set_origin(old.origin);
    const ValueIds results =
        is_composite(node.op) ? formats::writing::spell_out(b, node).ids : b.add_node(node.op, node.inputs);
    for (size_t i = 0; i < results.size(); ++i) b.name(copies[old.outputs[i]] = results[i], graph[old.outputs[i]].name);
  }
  for (const Port& port : graph.outputs) b.output(port.name, copy_of(port.value));
  return b;
}

}  // namespace

void expect_gradients(const Graph& graph, std::span<const size_t> inputs) {
  const std::vector<bool> between = values_between(graph, inputs);
  std::map<std::string, std::pair<std::string, int>> missing;  // By operator: the first, and how many there are.
  for (const Node& node : graph.nodes) {
    if (std::ranges::none_of(node.outputs, [&](ValueId id) { return between[id]; })) continue;
    const bool is_single = graph[node.output()].dtype() == DType::kFloat32;
    if (is_single && (is_composite(node.op) || rule_for(node.op) != nullptr)) continue;
    const std::string& place = node.origin.empty() ? node.op.describe() : node.origin;
    ++missing
          .try_emplace(place.substr(0, place.find(' ')),
                       place + (is_single ? "" : text(" on ", graph[node.output()].dtype())), 0)
          .first->second.second;
  }
  std::vector<std::string> items;
  for (const auto& [name, uses] : missing)
    items.push_back(uses.first + (uses.second > 1 ? text(" and ", uses.second - 1, " more") : ""));
  if (!items.empty()) unsupported("these operators have no gradient: ", join(items, ", "));
}

Graph differentiate(const Graph& graph, std::span<const size_t> inputs) {
  expect_gradients(graph, inputs);
  Builder b = without_composites(graph);
  const std::vector<bool> between = values_between(b.graph(), inputs);
  const auto filled = [&](ValueId like, double value) {
    return Term(b, like).constant(value).broadcast({b.integers(b[like].type.shape())});
  };

  std::map<ValueId, Term> gradients;
  const size_t forward_nodes = b.graph().nodes.size();
  gradients.emplace(b.graph().outputs[0].value, filled(b.graph().outputs[0].value, 1));
  for (size_t position = forward_nodes; position-- > 0;) {
    const Node& node = b.graph().nodes[position];
    const auto found = gradients.find(node.output());
    if (found == gradients.end() || !between[node.output()]) continue;
    b.set_origin("the gradient of " + node.origin);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue || !between[node.inputs[i]]) continue;
      const std::optional<Term> share = rule_for(node.op)({b, node, found->second}, i);
      if (!share) continue;
      if (const auto [sum, is_first] = gradients.emplace(node.inputs[i], *share); !is_first)
        sum->second = sum->second + *share;
    }
  }
  for (const size_t index : inputs) {
    const Port& port = b.graph().inputs[index];
    b.output("gradient of " + port.name,
             gradients.contains(port.value) ? gradients.at(port.value) : filled(port.value, 0));
  }
  return std::move(b).finish();
}

}  // namespace tercel::train
