#include "passes/subgraphs.h"

#include <algorithm>
#include <array>

#include "ir/ops/control.h"
#include "passes/optimize.h"

namespace tercel::passes {
namespace {

ValueIds add_or_inline(Rewriter& r, const ir::Op& op, const ValueIds& inputs);

ValueIds inline_graph(Rewriter& r, const ir::Graph& graph, std::span<const ValueId> inputs) {
  ValueIds copies(graph.values.size(), kNoValue);
  const auto copy_of = [&](ValueId id) {
    if (id != kNoValue && copies[id] == kNoValue) copies[id] = r.constant(graph[id].constant);
    return id == kNoValue ? kNoValue : copies[id];
  };
  for (size_t i = 0; i < graph.inputs.size(); ++i) copies[graph.inputs[i].value] = inputs[i];
  for (const Node& node : graph.nodes) {
    ValueIds operands = node.inputs;
    for (ValueId& id : operands) id = copy_of(id);
    r.set_origin(node.origin);
    const ValueIds results = in_context(node.origin, [&] { return add_or_inline(r, node.op, operands); });
    for (size_t i = 0; i < results.size(); ++i) copies[node.outputs[i]] = results[i];
  }
  ValueIds outputs;
  for (const ir::Port& port : graph.outputs) outputs.push_back(copy_of(port.value));
  return outputs;
}

ValueIds add_or_inline(Rewriter& r, const ir::Op& op, const ValueIds& inputs) {
  const auto* const choice = op.as<ir::If>();
  if (choice == nullptr || !r[inputs[0]].scalar()) return r.add_node(op, inputs);
  const bool condition = r[inputs[0]].scalar() != 0.0;
  return inline_graph(r, *choice->branch(condition), std::span(inputs).subspan(choice->first_operand(condition)));
}

// `constant_for(input)` may give null.
template <class ConstantFor>
ir::GraphPtr optimized(const ir::GraphPtr& graph, const OptimizeGraph& optimize, const ConstantFor& constant_for) {
  std::vector<Value> inputs;
  for (size_t i = 0; i < graph->inputs.size(); ++i) {
    inputs.push_back({.type = (*graph)[graph->inputs[i].value].type, .constant = constant_for(i)});
  }
  try {
    return std::make_shared<ir::Graph>(optimize(*graph, inputs));
  } catch (const Error&) {
    return graph;  // It may never run. If it does, it fails then.
  }
}

ir::Op with_optimized_subgraphs(const ir::Graph& graph, const Node& node, const OptimizeGraph& optimize) {
  if (const auto* const choice = node.op.as<ir::If>()) {
    const auto branch = [&](bool condition) {
      return optimized(choice->branch(condition), optimize,
                       [&](size_t i) { return graph[node.inputs[choice->first_operand(condition) + i]].constant; });
    };
    return ir::If{branch(true), branch(false)};
  }
  const auto* const loop = node.op.as<ir::Loop>();
  if (loop == nullptr) return node.op;
  const ir::Graph& body = *loop->body;
  const auto constant_for = [&](size_t i) {
    const bool changes = i == 0 || (i <= loop->carried && body.outputs[i].value != body.inputs[i].value);
    return changes ? nullptr : graph[node.inputs[i + 1]].constant;
  };
  return ir::Loop{optimized(loop->body, optimize, constant_for), loop->carried};
}

bool has_subgraphs(const ir::Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return node.op.is<ir::If, ir::Loop>(); });
}

ir::GraphPtr specialized(const ir::Graph& graph, std::span<const Value> inputs) {
  return std::make_shared<ir::Graph>(specialize_subgraphs(specialize(graph, inputs)));
}

ValueIds add_specialized(Rewriter& r, const ir::If& choice, const ValueIds& operands) {
  const auto branch = [&](bool condition) {
    std::vector<Value> inputs;
    for (size_t i = 0; i < choice.branch(condition)->inputs.size(); ++i) {
      inputs.push_back(r[operands[choice.first_operand(condition) + i]]);
    }
    return specialized(*choice.branch(condition), inputs);
  };
  const auto add_inline = [&](bool condition, const ir::Graph& graph) {
    return inline_graph(r, graph, std::span(operands).subspan(choice.first_operand(condition)));
  };
  if (const std::optional<double> known = r[operands[0]].scalar()) return add_inline(*known != 0, *branch(*known != 0));

  std::array<ir::GraphPtr, 2> branches;
  std::string complaint;
  for (const bool condition : {true, false}) {
    try {
      branches.at(condition) = branch(condition);
    } catch (const Error& error) {
      if (!complaint.empty()) throw;
      complaint = error.what();
    }
  }
  if (complaint.empty()) return r.add_node(ir::If{branches[1], branches[0]}, operands);

  // A branch that doesn't suit these shapes fails the run that takes it, and no other.
  const bool suited = branches[1] != nullptr;
  const ValueId is_taken = suited ? operands[0] : r.add(ir::Unary{UnaryKind::kNot}, {operands[0]});
  ValueIds results = add_inline(suited, *branches.at(suited));
  for (ValueId& id : results) id = r.add(ir::Expect{complaint}, {id, is_taken});
  return results;
}

ValueIds add_specialized(Rewriter& r, const ir::Loop& loop, const ValueIds& operands) {
  std::vector<Value> inputs = {{.type = {DType::kInt64}}};
  for (const ValueId id : std::span(operands).subspan(ir::Loop::kFirstCarried)) {
    inputs.push_back(inputs.size() <= loop.carried ? Value{.type = r[id].type} : r[id]);
  }
  const ir::GraphPtr body = specialized(*loop.body, inputs);
  for (size_t i = 1; i <= loop.carried; ++i) {
    if (!same_dims((*body)[body->outputs[i].value].dims(), inputs[i].dims())) return r.add_node(loop, operands);
  }
  return r.add_node(ir::Loop{body, loop.carried}, operands);
}

}  // namespace

std::optional<ValueIds> inline_known_branch(Rewriter& r, const Node& old_node) {
  if (!old_node.op.is<ir::If>() || !r[r.mapped(old_node.inputs[0])].scalar()) return std::nullopt;
  ValueIds inputs = old_node.inputs;
  for (ValueId& id : inputs) id = r.mapped(id);
  return add_or_inline(r, old_node.op, inputs);
}

std::optional<ir::Graph> optimize_subgraphs(const ir::Graph& graph, const OptimizeGraph& optimize) {
  if (!has_subgraphs(graph)) return std::nullopt;
  Rewriter r(graph);
  r.for_each_node([&](const Node& node) {
    return r.copy({with_optimized_subgraphs(graph, node, optimize), node.inputs});
  });
  return std::move(r).finish();
}

ir::Graph specialize_subgraphs(const ir::Graph& graph) {
  if (!has_subgraphs(graph)) return graph;
  Rewriter r(graph);
  r.for_each_node([&](const Node& node) {
    ValueIds operands = node.inputs;
    for (ValueId& id : operands) id = r.mapped(id);
    if (const auto* const choice = node.op.as<ir::If>()) return add_specialized(r, *choice, operands);
    if (const auto* const loop = node.op.as<ir::Loop>()) return add_specialized(r, *loop, operands);
    return r.add_node(node.op, operands);
  });
  return remove_dead_code(std::move(r).finish());
}

}  // namespace tercel::passes
