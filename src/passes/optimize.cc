#include "passes/optimize.h"

#include <algorithm>

#include "passes/merge_siblings.h"
#include "passes/rules.h"
#include "passes/sink_transposes.h"
#include "passes/subgraphs.h"

namespace tercel::passes {
namespace {

// A network settles in two or three rounds. The limit keeps the time linear for a graph that doesn't.
constexpr int kMaxRounds = 8;

// Where several apply, the first wins.
constexpr std::array kRules = {
    put_constant_second,
    remove_identity,
    simplify_reshape,
    unflatten_softmax,
    reshape_before_dense_layer,
    drop_unchanged_resize_axes,
    fold_padding,
    global_pool_to_mean,
    binary_to_unary,
    merge_clamps,
    recognize_hard_sigmoid,
    recognize_gated_activation,
    recognize_gelu,
    recognize_layer_norm,
    recognize_distributed_layer_norm,
    fold_affine_into_layer_norm,
    collapse_affine_steps,
};
constexpr std::array kWeightRules = {untranspose_convolution, regroup_convolutions, convolution_to_dense_layer,
                                     fold_affine_into_weights, fold_input_scale_into_weights};

// These change no bit of any result.
constexpr std::array kQuantizedRules = {tabulate, fold_clamping_table, fuse_quantized_binary, quantize_before_concat,
                                        take_shape_of_integers};

ValueId apply_first_rule(Rewriter& r, const Node& node, std::span<const Rule> rules) {
  for (const Rule rule : rules) {
    if (const ValueId result = rule(r, node); result != kNoValue) return result;
  }
  return kNoValue;
}

// One sweep that folds constants and applies the rules to each node, and again to the node that a rule makes of it.
Rewritten apply_rules(const ir::Graph& graph, std::span<const Value> inputs, std::span<const Rule> rules) {
  Rewriter r(graph, inputs);
  bool changed = false;
  r.for_each_node([&](const Node& old) {
    if (std::optional<ValueIds> inlined = inline_known_branch(r, old)) {
      changed = true;
      return *std::move(inlined);
    }
    const ValueId first_new = r.value_count();
    ValueIds results = r.copy(old);
    changed = changed || r.producer(results[0]) == nullptr;
    while (results.size() == 1 && results[0] >= first_new && r.producer(results[0]) != nullptr) {
      const ValueId better = apply_first_rule(r, *r.producer(results[0]), rules);
      if (better == kNoValue) break;
      results[0] = better;
      changed = true;
    }
    return results;
  });
  return {std::move(r).finish(), changed};
}

// This comes before the other rules, which may round floats differently, and so move a quantized result by a step.
ir::Graph keep_integers(const ir::Graph& graph) {
  std::vector<Rule> rules(kQuantizedRules.begin(), kQuantizedRules.end());
  rules.push_back(delay_dequantize);
  Rewritten current = apply_rules(graph, {}, rules);
  for (int round = 0; round < kMaxRounds && current.changed; ++round) current = apply_rules(current.graph, {}, rules);
  return std::move(current.graph);
}

ir::Graph run_passes(const ir::Graph& graph, std::span<const Value> inputs, Weights weights,
                     std::span<const Rule> first_rules = kQuantizedRules) {
  std::vector<Rule> rules(first_rules.begin(), first_rules.end());
  rules.insert(rules.end(), kRules.begin(), kRules.end());
  if (weights == Weights::kRewrite) rules.insert(rules.end(), kWeightRules.begin(), kWeightRules.end());
  Rewritten current = apply_rules(graph, inputs, rules);
  for (int round = 0; round < kMaxRounds; ++round) {
    const std::optional<ir::Graph> sunk = sink_transposes(current.graph, weights);
    if (!sunk && !current.changed) break;
    current = apply_rules(sunk ? *sunk : current.graph, {}, rules);
  }
  return remove_dead_code(current.graph);
}

ir::Graph optimize_for(const ir::Graph& graph, std::span<const Value> inputs) {
  const bool dequantizes =
      std::ranges::any_of(graph.nodes, [](const Node& node) { return node.op.is<ir::Dequantize>(); });
  ir::Graph outer = dequantizes ? run_passes(keep_integers(graph), inputs, Weights::kRewrite)
                                : run_passes(graph, inputs, Weights::kRewrite);
  if (std::optional<ir::Graph> merged = merge_sibling_convolutions(outer)) outer = *std::move(merged);
  return optimize_subgraphs(outer, optimize_for).value_or(std::move(outer));
}

ir::Graph simplify_for(const ir::Graph& graph, std::span<const Value> inputs) {
  ir::Graph outer = run_passes(graph, inputs, Weights::kRewrite, std::array{take_shape_of_integers});
  return optimize_subgraphs(outer, simplify_for).value_or(std::move(outer));
}

}  // namespace

ir::Graph simplify(const ir::Graph& graph) { return simplify_for(graph, {}); }

ir::Graph tidy(const ir::Graph& graph) {
  return remove_dead_code(apply_rules(graph, {}, std::array{remove_identity, simplify_reshape}).graph);
}

ir::Graph optimize(const ir::Graph& graph) { return optimize_for(graph, {}); }

ir::Graph specialize(const ir::Graph& graph, std::span<const Value> inputs) {
  if (inputs.size() != graph.inputs.size()) {
    fail(ErrorKind::kInvalidInput, "expected ", graph.inputs.size(), " inputs, got ", inputs.size());
  }
  return run_passes(graph, inputs, Weights::kKeep);
}

}  // namespace tercel::passes
