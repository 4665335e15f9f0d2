#include "plan/groups.h"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ir/ops.h"

namespace tercel::plan {
namespace {

using namespace ir;

class Grouper {
 public:
  explicit Grouper(const Graph& graph) : graph_(graph), uses_(graph) {}

  // A group runs in the place of its last node, where all that it reads is ready.
  std::vector<Group> run() {
    for (const Node& node : graph_.nodes) {
      const std::optional<Attention> attention = find_attention(graph_, uses_, node);
      if (attention && std::ranges::none_of(attention->nodes, [&](const Node* part) { return taken_.contains(part); }))
        add({.nodes = attention->nodes, .attention = attention});
    }
    for (const Node& node : graph_.nodes) {
      if (!taken_.contains(&node) && !is_float_elementwise(node)) add(with_epilogue(node));
    }
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      if (!taken_.contains(&*node)) add(expression_ending_in(*node));
    }

    std::vector<Group> groups;
    for (const Node& node : graph_.nodes) {
      if (auto ended = by_last_node_.extract(&node)) groups.push_back(std::move(ended.mapped()));
    }
    return groups;
  }

 private:
  void add(Group group) {
    taken_.insert(group.nodes.begin(), group.nodes.end());
    const Node* const last = group.nodes.back();
    by_last_node_.emplace(last, std::move(group));
  }

  bool is_float_elementwise(const Node& node) const {
    return node.op.is<Unary, Binary>() && graph_[node.output()].dtype() == DType::kFloat32;
  }

  // Later values are decided first, so by its turn all the reads of a value inside the group have been counted.
  Group expression_ending_in(const Node& last) const {
    // All operands are alive until the group has run, so a long sum is cut.
    constexpr size_t kMostNodes = 16;
    Group group;
    std::map<ValueId, int> reads = {{last.output(), uses_.count(last.output())}};
    while (!reads.empty() && group.nodes.size() < kMostNodes) {
      const auto [id, count] = *reads.rbegin();
      reads.erase(id);
      const Node* const node = uses_.producer(id);
      if (node == nullptr || count != uses_.count(id) || taken_.contains(node) || !is_float_elementwise(*node) ||
          graph_[id].type.size() != graph_[last.output()].type.size()) {
        continue;
      }
      group.nodes.push_back(node);
      for (const ValueId operand : node->inputs) ++reads[operand];
    }
    std::ranges::reverse(group.nodes);
    return group;
  }

  Group with_epilogue(const Node& head) const {
    Group group{.nodes = {&head}};
    if (head.op.is<Cast>()) take_sum(group);
    if (!head.op.is<Conv, ConvTranspose, MatMul>()) return group;
    if (is_integer(graph_[head.output()].dtype())) take_requantization(group);
    if (graph_[head.output()].dtype() == DType::kFloat32) {
      take_residual(group);
      take_activation(group);
    }
    return group;
  }

  void take_residual(Group& group) const {
    const Node* const add = successor(group);
    const Binary* const binary = add != nullptr ? add->op.as<Binary>() : nullptr;
    if (binary == nullptr || binary->kind != BinaryKind::kAdd) return;
    const ValueId other = add->inputs[add->inputs[0] == group.result() ? 1 : 0];
    if (!same_dims(graph_[other].dims(), graph_[group.result()].dims())) return;
    group.residual = other;
    group.nodes.push_back(add);
  }

  void take_activation(Group& group) const {
    const Node* const node = successor(group);
    if (node == nullptr || !node->op.is<Unary>()) return;
    group.activation = *node->op.as<Unary>();
    group.nodes.push_back(node);
  }

  void take_requantization(Group& group) const {
    const Node* const node = successor(group);
    group.requantize = node != nullptr ? node->op.as<Requantize>() : nullptr;
    if (group.requantize != nullptr) group.nodes.push_back(node);
  }

  void take_sum(Group& group) const {
    if (size_of(graph_[group.head().inputs[0]].dtype()) != 1 || graph_[group.result()].dtype() != DType::kInt32) return;
    const Node* const node = successor(group);
    const Reduce* const reduce = node != nullptr ? node->op.as<Reduce>() : nullptr;
    if (reduce != nullptr && reduce->kind == Reduce::Kind::kSum && node->inputs[0] == group.result())
      group.nodes.push_back(node);
  }

  // The only reader of the group's result, if no other group has it.
  const Node* successor(const Group& group) const {
    const Node* const reader = uses_.only_reader(group.result());
    return taken_.contains(reader) ? nullptr : reader;
  }

  const Graph& graph_;
  Uses uses_;
  std::unordered_set<const Node*> taken_;
  std::unordered_map<const Node*, Group> by_last_node_;
};

}  // namespace

bool Group::is_elementwise() const {
  return std::ranges::all_of(nodes, [](const Node* node) { return node->op.is<Unary, Binary>(); });
}

std::vector<Group> find_groups(const Graph& graph) { return Grouper(graph).run(); }

}  // namespace tercel::plan
