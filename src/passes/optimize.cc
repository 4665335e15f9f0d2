#include "passes/optimize.h"

#include "passes/rules.h"
#include "passes/sink_transposes.h"

namespace tercel::passes {
namespace {

// A network settles in two or three rounds. The limit keeps the time linear for a graph that doesn't.
constexpr int kMaxRounds = 8;

// Where several apply, the first wins.
constexpr std::array kRules = {
    put_constant_second,   remove_identity, simplify_reshape, drop_unchanged_resize_axes, fold_padding,
    global_pool_to_mean,   binary_to_unary, merge_clamps,     recognize_hard_sigmoid,     recognize_gated_activation,
    collapse_affine_steps,
};
constexpr std::array kWeightRules = {fold_affine_into_weights, fold_input_scale_into_weights};

ValueId apply_first_rule(Rewriter& r, const Node& node, Weights weights) {
  const auto first_of = [&](std::span<const Rule> rules) {
    for (const Rule rule : rules) {
      if (const ValueId result = rule(r, node); result != kNoValue) return result;
    }
    return kNoValue;
  };
  const ValueId result = first_of(kRules);
  return result == kNoValue && weights == Weights::kRewrite ? first_of(kWeightRules) : result;
}

// One sweep that folds constants and applies the rules to each node, and again to the node that a rule makes of it.
Rewritten apply_rules(const ir::Graph& graph, std::span<const Value> inputs, Weights weights) {
  Rewriter r(graph, inputs);
  bool changed = false;
  r.for_each_node([&](const Node& old) {
    const ValueId first_new = r.value_count();
    ValueIds results = r.copy(old);
    changed = changed || r.producer(results[0]) == nullptr;
    while (results.size() == 1 && results[0] >= first_new && r.producer(results[0]) != nullptr) {
      const ValueId better = apply_first_rule(r, *r.producer(results[0]), weights);
      if (better == kNoValue) break;
      results[0] = better;
      changed = true;
    }
    return results;
  });
  return {std::move(r).finish(), changed};
}

ir::Graph run_passes(const ir::Graph& graph, std::span<const Value> inputs, Weights weights) {
  Rewritten current = apply_rules(graph, inputs, weights);
  for (int round = 0; round < kMaxRounds; ++round) {
    const std::optional<ir::Graph> sunk = sink_transposes(current.graph, weights);
    if (!sunk && !current.changed) break;
    current = apply_rules(sunk ? *sunk : current.graph, {}, weights);
  }
  return remove_dead_code(current.graph);
}

}  // namespace

ir::Graph optimize(const ir::Graph& graph) { return run_passes(graph, {}, Weights::kRewrite); }

ir::Graph specialize(const ir::Graph& graph, std::span<const Value> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    fail(ErrorKind::kInvalidInput, "expected ", graph.inputs.size(), " inputs, got ", inputs.size());
  }
  return run_passes(graph, inputs, Weights::kKeep);
}

}  // namespace tercel::passes
