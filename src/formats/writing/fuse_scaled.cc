#include <set>

#include "base/dtype.h"
#include "formats/writing/ops.h"
#include "formats/writing/raise.h"
#include "passes/rewriter.h"

namespace tercel::formats::writing {
namespace {

using namespace ir;

// What a float value of the old graph is in the new one, before it is dequantized.
struct Integers {
  ValueId values;
  Quantization meaning;

  bool is_per_tensor() const { return meaning.scales.size() == 1; }
};

// The way from an operator's result to the Quantize that alone takes it.
struct Tail {
  DType to;
  Affine affine;
  IntegerRange bounds;
  ValueIds clamped;
};

bool is_clamp(const Op& op) {
  const auto* const unary = op.as<Unary>();
  return unary != nullptr && unary->kind == UnaryKind::kClamp && unary->alpha <= unary->beta;
}

// The axis of a reshape's result that is `axis` of its operand, if there is one.
std::optional<int> axis_after_reshape(const TensorType& from, const TensorType& to, int axis) {
  if (!from.is_static() || !to.is_static()) return std::nullopt;
  const AxisSplit before = split_at(from.shape(), axis);
  for (int candidate = 0; candidate < to.rank(); ++candidate) {
    const AxisSplit after = split_at(to.shape(), candidate);
    if (after.outer == before.outer && after.size == before.size) return candidate;
  }
  return std::nullopt;
}

class Fuser {
 public:
  Fuser(const Graph& graph, Islands islands)
      : old_(graph), uses_(graph), islands_(islands), r_(graph), readers_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      for (const ValueId id : node.inputs) {
        if (id != kNoValue && r_.is_live(node) && !node.op.is<ShapeOf>()) readers_[id].push_back(&node);
      }
    }
    for (const Port& port : graph.outputs) readers_[port.value].push_back(nullptr);
  }

  Graph run() && {
    r_.for_each_node([&](const Node& node) -> ValueIds {
      if (const ValueId fused = node.op.is<Quantize>() ? requantize(node) : fuse(node); fused != kNoValue)
        return {fused};
      ValueIds results =
          r_.copy({with_changed_graphs(node.op, [&](const Graph& inner) { return fuse_scaled(inner, islands_); }),
                   node.inputs});
      integers_of(node.output());  // Now, so that a long chain of moves needs no deep recursion.
      return results;
    });
    return passes::remove_dead_code(std::move(r_).finish());
  }

 private:
  Tensor contents_of(ValueId old_value) {
    const Value& value = r_[r_.mapped(old_value)];
    return value.constant ? value.constant->load() : Tensor();
  }

  const std::optional<Integers>& integers_of(ValueId id) {
    if (const auto found = integers_.find(id); found != integers_.end()) return found->second;
    const Node* const node = old_[id].dtype() == DType::kFloat32 ? uses_.producer(id) : nullptr;
    if (node == nullptr || node->inputs.empty()) return integers_[id];
    std::optional<Integers> found = node->op.is<Dequantize>() ? dequantized(*node) : moved(*node);
    return integers_[id] = std::move(found);
  }

  std::optional<Integers> dequantized(const Node& node) {
    const Tensor scales = contents_of(node.input(1));
    const Tensor zeros = contents_of(node.input(2));
    const int rank = old_[node.input(0)].rank();
    if (!scales || !zeros || scales.size() == 0 || old_[node.output()].rank() != rank) return std::nullopt;
    Quantization meaning{to_vector<float>(scales), to_vector<int32_t>(zeros)};
    if (zeros.size() == 1) meaning.zero_points.assign(scales.size(), int32_t{meaning.zero_points[0]});
    if (zeros.size() != 1 && Shape(zeros.shape()) != scales.shape()) return std::nullopt;
    if (scales.size() > 1) {
      const auto place = std::ranges::find(scales.shape(), std::ssize(scales));
      if (place == scales.shape().end()) return std::nullopt;
      meaning.axis = rank - static_cast<int>(scales.shape().end() - place);
    }
    if (!std::ranges::all_of(meaning.scales, [](float scale) { return scale >= 0; })) return std::nullopt;
    return Integers{r_.mapped(node.input(0)), std::move(meaning)};
  }

  // How many of the first operands the result's elements are picked from.
  size_t picked_operands(const Node& node) const {
    const Op& op = node.op;
    if (op.is<Concat>()) return node.inputs.size();
    if (op.is<Pool>()) return op.as<Pool>()->kind == Pool::Kind::kMax ? 1 : 0;
    if (op.is<Resize>()) return op.as<Resize>()->mode == Resize::Mode::kNearest ? 1 : 0;
    if (op.is<Pad>()) return node.input(2) == kNoValue || old_[node.input(2)].scalar() == 0.0 ? 1 : 0;
    return op.is<Transpose, Reshape, Slice, Gather, GatherNd, Broadcast>() ? 1 : 0;
  }

  std::optional<Integers> moved(const Node& node) {
    if (absorbed_.contains(node.output())) return integers_of(node.input(0));
    const size_t count = picked_operands(node);
    std::optional<Integers> result = count > 0 ? integers_of(node.input(0)) : std::nullopt;
    if (!result) return result;

    const DType dtype = r_[result->values].dtype();
    ValueIds operands;
    for (const ValueId id : node.inputs) {
      const bool is_picked = operands.size() < count;
      const std::optional<Integers> part = is_picked ? integers_of(id) : std::nullopt;
      if (is_picked && !(part && part->meaning == result->meaning && r_[part->values].dtype() == dtype))
        return std::nullopt;
      operands.push_back(is_picked ? part->values : r_.mapped(id));
    }
    if (!result->is_per_tensor()) {
      int& axis = result->meaning.axis;
      const auto* const transpose = node.op.as<Transpose>();
      const std::optional<int> kept = node.op.is<Reshape>()
                                          ? axis_after_reshape(old_[node.input(0)].type, old_[node.output()].type, axis)
                                          : std::nullopt;
      if (transpose == nullptr && !kept) return std::nullopt;
      axis = kept ? *kept : static_cast<int>(inverse_permutation(transpose->permutation)[axis]);
    }
    if (node.op.is<Pad>()) operands = {operands[0], operands[1], r_.scalar(dtype, result->meaning.zero_points[0])};
    result->values = r_.add(node.op, operands);
    return result;
  }

  // Those of 8 bits with one scale.
  const Integers* bytes_of(ValueId id) {
    const std::optional<Integers>& x = integers_of(id);
    return x && x->is_per_tensor() && x->meaning.scales[0] > 0 && size_of(r_[x->values].dtype()) == 1 ? &*x : nullptr;
  }

  std::optional<Tail> quantized_by(const Node& node) const {
    const std::optional<double> scale = old_[node.input(1)].scalar();
    const std::optional<double> zero = old_[node.input(2)].scalar();
    const DType to = node.op.as<Quantize>()->to;
    const bool keeps_rank = old_[node.output()].rank() == old_[node.input(0)].rank();
    if (!scale || !zero || !(*scale > 0) || size_of(to) != 1 || !keeps_rank) return std::nullopt;
    return Tail{to, {static_cast<float>(*scale), static_cast<int32_t>(*zero)}, range_of(to)};
  }

  std::optional<Tail> tail_of(const Node& head) const {
    std::vector<const Node*> clamps;
    if (is_clamp(head.op)) clamps.push_back(&head);
    const Node* node = &head;
    do {
      const ValueId id = node->output();
      node = readers_[id].size() == 1 ? readers_[id][0] : nullptr;
      if (node == nullptr || node->input(0) != id) return std::nullopt;
      if (is_clamp(node->op)) clamps.push_back(node);
    } while (is_clamp(node->op) || node->op.is<Transpose, Reshape>());

    std::optional<Tail> tail = node->op.is<Quantize>() ? quantized_by(*node) : std::nullopt;
    for (size_t i = 0; tail && i < clamps.size(); ++i) {
      const Unary& clamp = *clamps[i]->op.as<Unary>();
      const auto [low, high] =
          integers_between(static_cast<float>(clamp.alpha), static_cast<float>(clamp.beta), tail->to, tail->affine);
      tail->bounds = {std::clamp(tail->bounds.low, low, high), std::clamp(tail->bounds.high, low, high)};
      tail->clamped.push_back(clamps[i]->output());
    }
    return tail;
  }

  ValueId requantize(const Node& node) {
    const std::optional<Tail> tail = quantized_by(node);
    const Integers* const x = tail ? bytes_of(node.input(0)) : nullptr;
    if (x == nullptr) return kNoValue;
    if (r_[x->values].dtype() == tail->to && x->meaning == to_quantization(tail->affine)) return x->values;
    if (r_[x->values].constant) return kNoValue;
    return r_.add(Scaled{{}, Cast{}, {x->meaning}, tail->to, tail->affine, tail->bounds}, {x->values});
  }

  // How many of the first operands are reals, if the operator is one to fuse.
  size_t real_operands(const Node& node) const {
    const Op& op = node.op;
    if (const auto* const binary = op.as<Binary>())
      return binary->kind <= BinaryKind::kMul || binary->kind == BinaryKind::kPRelu ? 2 : 0;
    if (op.is<Conv, ConvTranspose, MatMul>()) return 1;
    if (op.is<Pool>()) return op.as<Pool>()->kind == Pool::Kind::kAverage ? 1 : 0;
    if (islands_ != Islands::kAll) return 0;
    if (op.is<Resize>()) return op.as<Resize>()->mode == Resize::Mode::kLinear ? 1 : 0;
    return op.is<Concat>() ? node.inputs.size() : op.is<Unary, Softmax, Reduce>() ? 1 : 0;
  }

  bool take_weights(const Node& node, Scaled& scaled, ValueIds& operands) {
    std::optional<Integers> weights = integers_of(node.input(1));
    if (!weights || size_of(r_[weights->values].dtype()) != 1) return false;
    const auto* const matmul = node.op.as<MatMul>();
    const bool is_layer = r_[weights->values].constant && (matmul == nullptr || r_[weights->values].rank() == 2);
    if (!is_layer && (matmul == nullptr || !weights->is_per_tensor() || node.input(2) != kNoValue)) return false;
    if (is_layer && matmul != nullptr && !matmul->transpose_b) {
      weights->values = r_.add(Transpose{{1, 0}}, {weights->values});
      weights->meaning.axis = 1 - weights->meaning.axis;
      scaled.op = MatMul{.transpose_b = true};
    }
    if (weights->is_per_tensor()) weights->meaning.axis = 0;
    operands[1] = weights->values;
    scaled.operands[1] = weights->meaning;
    return weights->meaning.axis == 0;
  }

  bool take_bias(ValueId old_bias, Scaled& scaled, ValueIds& operands) {
    constexpr double kMostSteps = 0x1p30;
    std::vector<float> units = scaled.operands[1].scales;
    for (float& unit : units) unit *= scaled.affine(0).scale;
    scaled.operands[2] = {units, std::vector<int32_t>(units.size())};

    const std::optional<Integers>& given = integers_of(old_bias);
    if (given && r_[given->values].constant && r_[given->values].dtype() == DType::kInt32 &&
        given->meaning == scaled.operands[2]) {
      operands[2] = given->values;
      return true;
    }
    const Tensor reals = contents_of(old_bias);
    if (!reals) return false;
    std::vector<int32_t> steps;
    for (const double real : to_vector<double>(reals)) {
      const float unit = units[steps.size() % units.size()];
      if (real != 0 && (!(std::abs(real / unit) <= kMostSteps) || unit > scaled.result.scale)) return false;
      steps.push_back(real == 0 ? 0 : static_cast<int32_t>(std::lround(real / unit)));
    }
    operands[2] = r_.constant(Tensor::of({std::ssize(steps)}, steps));
    return true;
  }

  // Gives the dequantized result, which stays only for whoever asks for its shape.
  ValueId fuse(const Node& node) {
    const size_t count = real_operands(node);
    if (count == 0 || absorbed_.contains(node.output()) || integers_of(node.output())) return kNoValue;
    const std::optional<Tail> tail = tail_of(node);
    if (!tail) return kNoValue;

    Scaled scaled{{},
                  is_clamp(node.op) ? Op(Cast{}) : node.op,
                  std::vector<Quantization>(node.inputs.size()),
                  tail->to,
                  tail->affine,
                  tail->bounds};
    ValueIds operands = node.inputs;
    for (ValueId& id : operands) id = r_.mapped(id);
    for (size_t i = 0; i < count; ++i) {
      const Integers* const x = bytes_of(node.inputs[i]);
      if (x == nullptr) return kNoValue;
      operands[i] = x->values;
      scaled.operands[i] = x->meaning;
    }
    if (node.op.is<Conv, ConvTranspose, MatMul>()) {
      if (!take_weights(node, scaled, operands)) return kNoValue;
      if (node.input(2) != kNoValue && !take_bias(node.input(2), scaled, operands)) return kNoValue;
    }
    const ValueId y = r_.add(scaled, operands);
    integers_[node.output()] = Integers{y, to_quantization(tail->affine)};
    absorbed_.insert(tail->clamped.begin(), tail->clamped.end());
    return r_.add(Dequantize{},
                  {y, r_.scalar(DType::kFloat32, tail->affine.scale), r_.scalar(tail->to, tail->affine.zero)});
  }

  const Graph& old_;
  Uses uses_;
  Islands islands_;
  passes::Rewriter r_;
  std::vector<std::vector<const Node*>> readers_;  // Of the elements. Null stands for an output.
  std::unordered_map<ValueId, std::optional<Integers>> integers_;
  std::set<ValueId> absorbed_;  // The results of clamps that have become bounds.
};

}  // namespace

Graph fuse_scaled(const Graph& graph, Islands islands) { return Fuser(graph, islands).run(); }

}  // namespace tercel::formats::writing
