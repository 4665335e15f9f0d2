#include "formats/common/branches.h"

#include <algorithm>

#include "base/check.h"
#include "ir/compose.h"
#include "ir/ops/control.h"
#include "ir/ops/expect.h"

namespace tercel::formats {
namespace {

using namespace ir;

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

// Adds the nodes of `graph` that its outputs depend on to `b`, and returns these outputs.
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

ValueIds inline_only_branch(Builder& b, const Branch& branch, ValueId is_taken, const std::string& other_fault) {
  const std::string origin = b.origin();
  ValueIds results = copy_needed_nodes(*branch.graph, b, branch.operands);
  b.set_origin(origin);
  for (ValueId& id : results) id = b.add(Expect{"the branch that is taken is invalid: " + other_fault}, {id, is_taken});
  return results;
}

}  // namespace

Branch try_branch(Builder& outer, const BuildBranch& build) {
  Builder inner;
  inner.set_origin(outer.origin());
  Nested nested(outer, inner);
  try {
    for (const ValueId id : build(nested)) inner.output("", id);
    return {std::make_shared<Graph>(without_bypassed_nodes(inner.graph())), nested.operands()};
  } catch (const ResultsLost&) {
    return {};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidModel) throw;
    return {.fault = error.what()};
  }
}

ValueIds join_branches(Builder& b, ValueId condition, const Branch& yes, const Branch& no) {
  if (yes.fault && no.fault) invalid(*yes.fault);
  if (yes.graph && no.fault) return inline_only_branch(b, yes, condition, *no.fault);
  if (no.graph && yes.fault) return inline_only_branch(b, no, unary(b, UnaryKind::kNot, condition), *yes.fault);
  if (!yes.graph || !no.graph) throw ResultsLost();

  const auto have_same_rank = [&](const Port& first, const Port& second) {
    return (*yes.graph)[first.value].rank() == (*no.graph)[second.value].rank();
  };
  if (!std::ranges::equal(yes.graph->outputs, no.graph->outputs, have_same_rank)) throw RanksDiffer();
  if (yes.graph->outputs.empty()) return {};
  ValueIds operands = {condition};
  for (const Branch* branch : {&yes, &no})
    operands.insert(operands.end(), branch->operands.begin(), branch->operands.end());
  return b.add_node(If{yes.graph, no.graph}, operands);
}

Graph without_bypassed_nodes(const Graph& graph) {
  Builder b;
  ValueIds inputs;
  for (const Port& port : graph.inputs) inputs.push_back(b.input(port.name, graph[port.value].type));
  const ValueIds outputs = copy_needed_nodes(graph, b, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) b.output(graph.outputs[i].name, outputs[i]);
  return std::move(b).finish();
}

}  // namespace tercel::formats
