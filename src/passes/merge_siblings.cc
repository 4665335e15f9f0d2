#include "passes/merge_siblings.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/arithmetic.h"
#include "passes/rewriter.h"

namespace tercel::passes {
namespace {

using Siblings = std::vector<const Node*>;

// The floats of the widest vector. With narrower ones, merging gains less, but still makes better register tiles.
constexpr int64_t kLanes = 16;
// With fewer products in a result, slicing it costs about what is saved.
constexpr int64_t kLeastDepth = 32;

int64_t channels_of(const ir::Graph& graph, const Node& conv) { return graph[conv.inputs[1]].type.shape()[0]; }

// In lanes for each product. Very few channels are dot products along the depth, which waste none but run slower.
int64_t cost_of(int64_t channels) { return channels <= 4 ? 2 * channels : round_up(channels, kLanes); }

bool is_candidate(const ir::Graph& graph, const ir::Uses& uses, const Node& node) {
  const auto* const conv = node.op.as<ir::Conv>();
  if (conv == nullptr || conv->groups != 1 || graph[node.output()].dtype() != DType::kFloat32) return false;
  // Weights that others use too would be packed twice.
  const Value& weights = graph[node.inputs[1]];
  if (!weights.constant || uses.count(node.inputs[1]) != 1) return false;
  if (node.input(2) != kNoValue && !graph[node.inputs[2]].constant) return false;
  const int64_t channels = channels_of(graph, node);
  if (channels == 0 || channels >= kLanes || weights.type.size() / channels < kLeastDepth) return false;
  // On its own, it is computed straight into a concatenation.
  const Node* reader = uses.only_reader(node.output());
  if (op_of<ir::Unary>(reader) != nullptr) reader = uses.only_reader(reader->output());
  return op_of<ir::Concat>(reader) == nullptr;
}

bool have_one_window(const ir::Graph& graph, const Node& a, const Node& b) {
  const auto attributes = [&](const Node& node) {
    const ir::Window& w = node.op.as<ir::Conv>()->window;
    const Shape weights = graph[node.inputs[1]].type.shape();
    return std::tuple(w.strides, w.dilations, w.padding, w.pads_before, w.pads_after, w.ceil_mode,
                      weights.slice(1, weights.rank()));
  };
  return attributes(a) == attributes(b);
}

bool gain_from_merging(const ir::Graph& graph, const Siblings& siblings) {
  int64_t channels = 0;
  int64_t cost_apart = 0;
  for (const Node* node : siblings) {
    channels += channels_of(graph, *node);
    cost_apart += cost_of(channels_of(graph, *node));
  }
  return 5 * cost_of(channels) <= 4 * cost_apart;
}

// By the first of each set.
std::unordered_map<const Node*, Siblings> find_siblings(const ir::Graph& graph) {
  const ir::Uses uses(graph);
  std::map<ValueId, std::vector<Siblings>> by_input;
  for (const Node& node : graph.nodes) {
    if (!is_candidate(graph, uses, node)) continue;
    std::vector<Siblings>& sets = by_input[node.inputs[0]];
    const auto set = std::ranges::find_if(sets, [&](const Siblings& s) { return have_one_window(graph, *s[0], node); });
    (set != sets.end() ? *set : sets.emplace_back()).push_back(&node);
  }
  std::unordered_map<const Node*, Siblings> found;
  for (const auto& [input, sets] : by_input) {
    for (const Siblings& siblings : sets) {
      if (gain_from_merging(graph, siblings)) found[siblings[0]] = siblings;
    }
  }
  return found;
}

// Adds the one convolution, and a slice of it for each sibling.
void merge(Rewriter& r, const ir::Graph& old, const Siblings& siblings,
           std::unordered_map<const Node*, ValueId>& slices) {
  const auto list = [&](int64_t number) { return r.integers({&number, 1}); };
  ValueIds weights;
  ValueIds biases;
  for (const Node* node : siblings) {
    weights.push_back(r.mapped(node->inputs[1]));
    biases.push_back(node->input(2) != kNoValue
                         ? r.mapped(node->inputs[2])
                         : r.add(ir::Broadcast{}, {r.scalar(DType::kFloat32, 0), list(channels_of(old, *node))}));
  }
  const Node& first = *siblings[0];
  const ValueId all =
      r.add(first.op, {r.mapped(first.inputs[0]), r.add(ir::Concat{}, weights), r.add(ir::Concat{}, biases)});
  int64_t begin = 0;
  for (const Node* node : siblings) {
    const int64_t end = begin + channels_of(old, *node);
    slices[node] = r.add(ir::Slice{}, {all, list(begin), list(end), list(r[all].rank() - 1)});
    begin = end;
  }
}

}  // namespace

std::optional<ir::Graph> merge_sibling_convolutions(const ir::Graph& graph) {
  const std::unordered_map<const Node*, Siblings> by_first = find_siblings(graph);
  if (by_first.empty()) return std::nullopt;
  Rewriter r(graph);
  std::unordered_map<const Node*, ValueId> slices;
  r.for_each_node([&](const Node& node) {
    if (by_first.contains(&node)) merge(r, graph, by_first.at(&node), slices);
    return slices.contains(&node) ? ValueIds{slices.at(&node)} : r.copy(node);
  });
  return remove_dead_code(std::move(r).finish());
}

}  // namespace tercel::passes
