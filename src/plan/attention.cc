#include "plan/attention.h"

#include <algorithm>

#include "ir/ops.h"

namespace tercel::plan {
namespace {

using namespace ir;

const MatMul* plain_product(const Node* node) {
  return node != nullptr && node->inputs.size() == 2 ? node->op.as<MatMul>() : nullptr;
}

bool keeps_last_axis(const Transpose& transpose) {
  return transpose.permutation.back() == transpose.permutation.rank() - 1;
}

class Matcher {
 public:
  Matcher(const Graph& graph, const Uses& uses) : graph_(graph), uses_(uses) {}

  std::optional<Attention> around(const Node& softmax) && {
    const Node* const mixing = uses_.only_reader(softmax.output());
    if (plain_product(mixing) == nullptr || mixing->inputs[0] != softmax.output()) return std::nullopt;
    const Node* const scoring = scores_behind(softmax.inputs[0]);
    const Shape scores = graph_[softmax.output()].type.shape();
    const Shape result = graph_[mixing->output()].type.shape();
    if (plain_product(scoring) == nullptr || graph_[scoring->output()].type.shape() != scores ||
        result.slice(0, result.rank() - 1) != scores.slice(0, scores.rank() - 1)) {
      return std::nullopt;
    }
    for (const ValueId id : {scoring->inputs[0], scoring->inputs[1], mixing->inputs[1]}) {
      if (graph_[id].type.size() == 0 || graph_[id].constant) return std::nullopt;
    }

    found_.queries = matrices(unscaled(scoring->inputs[0]), false, true);
    found_.keys = matrices(unscaled(scoring->inputs[1]), plain_product(scoring)->transpose_b, false);
    found_.values = matrices(mixing->inputs[1], plain_product(mixing)->transpose_b, false);
    found_.nodes.insert(found_.nodes.end(), {scoring, &softmax, mixing});
    found_.result = {mixing->output(), result, strides_of(result)};
    const Node* const after = uses_.only_reader(mixing->output());
    if (const auto* transpose = after != nullptr ? after->op.as<Transpose>() : nullptr;
        transpose != nullptr && keeps_last_axis(*transpose)) {
      const Shape strides = strides_of(graph_[after->output()].type.shape());
      found_.result = {after->output(), result, permute(strides, inverse_permutation(transpose->permutation))};
      found_.nodes.push_back(after);
    }
    return std::move(found_);
  }

 private:
  const Node* private_producer(ValueId id) const { return uses_.count(id) == 1 ? uses_.producer(id) : nullptr; }

  const Node* private_binary(ValueId id, BinaryKind kind) const {
    const Node* const node = private_producer(id);
    return node != nullptr && node->op.is<Binary>() && node->op.as<Binary>()->kind == kind ? node : nullptr;
  }

  // Takes in a multiplication or division by a number.
  ValueId unscaled(ValueId id) {
    const Node* const product = private_binary(id, BinaryKind::kMul);
    const Node* const node = product != nullptr ? product : private_binary(id, BinaryKind::kDiv);
    const std::optional<double> number = node != nullptr ? graph_[node->inputs[1]].scalar() : std::nullopt;
    if (!number || graph_[node->inputs[0]].rank() != graph_[id].rank()) return id;
    found_.scale *= static_cast<float>(product != nullptr ? *number : 1 / *number);
    found_.nodes.push_back(node);
    return node->inputs[0];
  }

  const Node* scores_behind(ValueId logits) {
    if (const Node* const sum = private_binary(logits, BinaryKind::kAdd)) {
      found_.mask = sum->inputs[1];
      found_.nodes.push_back(sum);
      logits = sum->inputs[0];
    }
    return private_producer(unscaled(logits));
  }

  Attention::Matrices matrices(ValueId id, bool is_transposed, bool needs_dense_rows) {
    Shape order = identity_permutation(graph_[id].rank());
    const Node* const node = private_producer(id);
    if (const auto* transpose = node != nullptr ? node->op.as<Transpose>() : nullptr;
        transpose != nullptr && (!needs_dense_rows || keeps_last_axis(*transpose))) {
      order = transpose->permutation;
      id = node->inputs[0];
      found_.nodes.push_back(node);
    }
    if (is_transposed) std::swap(order.end()[-1], order.end()[-2]);
    const Shape stored = graph_[id].type.shape();
    return {id, permute(stored, order), permute(strides_of(stored), order)};
  }

  const Graph& graph_;
  const Uses& uses_;
  Attention found_;
};

}  // namespace

std::optional<Attention> find_attention(const Graph& graph, const Uses& uses, const Node& softmax) {
  const auto* const op = softmax.op.as<Softmax>();
  const Value& result = graph[softmax.output()];
  if (op == nullptr || op->log || op->beta != 1 || op->axis != result.rank() - 1 || result.dtype() != DType::kFloat32) {
    return std::nullopt;
  }
  return Matcher(graph, uses).around(softmax);
}

}  // namespace tercel::plan
