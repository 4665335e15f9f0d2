#include "plan/groups.h"

#include <algorithm>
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
    std::vector<Group> groups;
    std::unordered_map<const Node*, Group> by_last_node;
    for (const Node& node : graph_.nodes) {
      const std::optional<Attention> attention = find_attention(graph_, uses_, node);
      if (!attention || std::ranges::any_of(attention->nodes, [&](const Node* part) { return taken_.contains(part); }))
        continue;
      taken_.insert(attention->nodes.begin(), attention->nodes.end());
      by_last_node.emplace(attention->nodes.back(), Group{.nodes = attention->nodes, .attention = attention});
    }
    for (const Node& node : graph_.nodes) {
      if (!taken_.contains(&node)) {
        Group group = grow(node);
        const Node* const last = group.nodes.back();
        by_last_node.emplace(last, std::move(group));
      }
      if (auto ended = by_last_node.extract(&node)) groups.push_back(std::move(ended.mapped()));
    }
    return groups;
  }

 private:
  Group grow(const Node& head) {
    Group group{.nodes = {&head}};
    const bool is_linear = head.op.is<Conv, ConvTranspose, MatMul>();
    if (is_linear && is_integer(graph_[head.output()].dtype())) take_requantization(group);
    if (head.op.is<Cast>()) take_sum(group);
    if (head.outputs.size() != 1 || graph_[head.output()].dtype() != DType::kFloat32) return group;
    if (is_linear) take_residual(group);
    if (is_linear || head.op.is<Binary>()) take_activation(group);
    return group;
  }

  void take_residual(Group& group) {
    const Node* const add = successor(group);
    const Binary* const binary = add != nullptr ? add->op.as<Binary>() : nullptr;
    if (binary == nullptr || binary->kind != BinaryKind::kAdd) return;
    const ValueId other = add->inputs[add->inputs[0] == group.result() ? 1 : 0];
    if (!same_dims(graph_[other].dims(), graph_[group.result()].dims())) return;
    group.residual = other;
    take(group, *add);
  }

  void take_activation(Group& group) {
    const Node* const node = successor(group);
    if (node == nullptr || !node->op.is<Unary>()) return;
    group.activation = *node->op.as<Unary>();
    take(group, *node);
  }

  void take_requantization(Group& group) {
    const Node* const node = successor(group);
    group.requantize = node != nullptr ? node->op.as<Requantize>() : nullptr;
    if (group.requantize != nullptr) take(group, *node);
  }

  void take_sum(Group& group) {
    if (size_of(graph_[group.head().inputs[0]].dtype()) != 1 || graph_[group.result()].dtype() != DType::kInt32) return;
    const Node* const node = successor(group);
    const Reduce* const reduce = node != nullptr ? node->op.as<Reduce>() : nullptr;
    if (reduce != nullptr && reduce->kind == Reduce::Kind::kSum && node->inputs[0] == group.result())
      take(group, *node);
  }

  // The only reader of the group's result, if no other group has it.
  const Node* successor(const Group& group) const {
    const Node* const reader = uses_.only_reader(group.result());
    return taken_.contains(reader) ? nullptr : reader;
  }

  void take(Group& group, const Node& node) {
    group.nodes.push_back(&node);
    taken_.insert(&node);
  }

  const Graph& graph_;
  Uses uses_;
  std::unordered_set<const Node*> taken_;
};

}  // namespace

std::vector<Group> find_groups(const Graph& graph) { return Grouper(graph).run(); }

}  // namespace tercel::plan
