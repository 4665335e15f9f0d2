// Layer and RMS normalisation, recognised in the pieces that exporters spell them with.
#include "ir/ops/layer_norm.h"

#include <bit>

#include "passes/rules.h"

namespace tercel::passes {
namespace {

using enum BinaryKind;
using ir::LayerNorm;

// The operand of a Unary of this kind that gives `y`.
ValueId operand_of(const Rewriter& r, ValueId y, UnaryKind kind) {
  const auto* const unary = op_of<ir::Unary>(r.producer(y));
  return unary != nullptr && unary->kind == kind ? r.producer(y)->input(0) : kNoValue;
}

// The node that gives `y`, if it is a Binary of this kind.
const Node* binary_behind(const Rewriter& r, ValueId y, BinaryKind kind) {
  return y != kNoValue && is_binary(r.producer(y), kind) ? r.producer(y) : nullptr;
}

// Over the axes from `axis` on.
struct Mean {
  ValueId x;
  int axis;

  bool operator==(const Mean&) const = default;
};

std::optional<Mean> mean_behind(const Rewriter& r, ValueId y) {
  const Node* const node = r.producer(y);
  const auto* const reduce = op_of<ir::Reduce>(node);
  const auto axes =
      reduce != nullptr && reduce->kind == ir::Reduce::Kind::kMean ? r[node->input(1)].integers() : std::nullopt;
  if (!axes || axes->empty()) return std::nullopt;
  const int rank = r[y].rank();
  unsigned reduced = 0;
  for (const int64_t axis : *axes) reduced |= 1U << normalize_axis(axis, rank);
  const int first = std::countr_zero(reduced);
  return reduced == (1U << rank) - (1U << first) ? std::optional(Mean{node->input(0), first}) : std::nullopt;
}

// d = x - mean(x)
std::optional<Mean> centring_behind(const Rewriter& r, ValueId d) {
  const Node* const difference = binary_behind(r, d, kSub);
  const std::optional<Mean> mean = difference != nullptr ? mean_behind(r, difference->input(1)) : std::nullopt;
  return mean && mean->x == difference->input(0) ? mean : std::nullopt;
}

// mean(d^2) + epsilon
struct Variance {
  Mean of;  // Its `x` is d.
  float epsilon;
};

std::optional<Variance> variance_behind(const Rewriter& r, ValueId y) {
  const Node* const sum = binary_behind(r, y, kAdd);
  if (sum == nullptr || r[y].dtype() != DType::kFloat32 || r[y].rank() != r[sum->input(0)].rank()) return std::nullopt;
  const std::optional<double> epsilon = r[sum->input(1)].scalar();
  const std::optional<Mean> mean = mean_behind(r, sum->input(0));
  if (!epsilon || !mean) return std::nullopt;
  const Node* const square = r.producer(mean->x);
  const bool is_square = is_binary(square, kMul) ? square->input(0) == square->input(1)
                                                 : is_binary(square, kPow) && r[square->input(1)].scalar() == 2.0;
  if (!is_square || r[square->input(0)].rank() != r[y].rank()) return std::nullopt;
  return Variance{{square->input(0), mean->axis}, static_cast<float>(*epsilon)};
}

// rsqrt(variance), or 1 / sqrt(variance)
std::optional<Variance> inverse_deviation_behind(const Rewriter& r, ValueId y) {
  ValueId root = operand_of(r, y, UnaryKind::kReciprocal);
  if (const Node* const quotient = binary_behind(r, y, kDiv);
      quotient != nullptr && r[quotient->input(0)].scalar() == 1.0) {
    root = r[quotient->input(1)].rank() == r[y].rank() ? quotient->input(1) : kNoValue;
  }
  return variance_behind(
      r, root != kNoValue ? operand_of(r, root, UnaryKind::kSqrt) : operand_of(r, y, UnaryKind::kRsqrt));
}

// d over the deviation of d. Exporters often subtract the mean twice, once for each.
ValueId normalized(Rewriter& r, ValueId d, const std::optional<Variance>& variance) {
  if (!variance) return kNoValue;
  const std::optional<Mean> centring = centring_behind(r, d);
  if (centring && centring->axis == variance->of.axis && centring == centring_behind(r, variance->of.x)) {
    return r.add(LayerNorm{centring->axis, variance->epsilon}, {centring->x});
  }
  return d == variance->of.x ? r.add(LayerNorm{variance->of.axis, variance->epsilon, false}, {d}) : kNoValue;
}

// A constant as a parameter of a normalisation of x, if it has just the shape of the normalised axes.
ValueId as_parameter(Rewriter& r, ValueId constant, ValueId x, int axis) {
  const ir::Dims part(r[x].dims().begin() + axis, r[x].dims().end());
  if (!r[constant].constant || !ir::all_numbers(part) || !fits_within(r[constant].dims(), r[x].dims())) return kNoValue;
  const int64_t size = r[constant].type.size();
  const bool fits = size == element_count(ir::to_shape(part)) && fits_within(part, r[constant].dims());
  return fits ? r.reshape(constant, {size}) : kNoValue;
}

}  // namespace

// d / sqrt(mean(d^2) + epsilon) -> rms_norm(d), or layer_norm(x) if d = x - mean(x)
ValueId recognize_layer_norm(Rewriter& r, const Node& node) {
  if (is_binary(&node, kDiv)) {
    return normalized(r, node.input(0), variance_behind(r, operand_of(r, node.input(1), UnaryKind::kSqrt)));
  }
  if (!is_binary(&node, kMul)) return kNoValue;
  const ValueId found = normalized(r, node.input(0), inverse_deviation_behind(r, node.input(1)));
  return found != kNoValue ? found : normalized(r, node.input(1), inverse_deviation_behind(r, node.input(0)));
}

// x * k + (shift - mean(x) * k), where k = rsqrt(variance) * scale -> layer_norm(x) * scale + shift
ValueId recognize_distributed_layer_norm(Rewriter& r, const Node& node) {
  if (!is_binary(&node, kAdd)) return kNoValue;
  const Node* const scaled = binary_behind(r, node.input(0), kMul);
  const Node* const offset = binary_behind(r, node.input(1), kSub);
  const Node* const scaled_mean = offset != nullptr ? binary_behind(r, offset->input(1), kMul) : nullptr;
  if (scaled == nullptr || scaled_mean == nullptr || scaled->input(1) != scaled_mean->input(1)) return kNoValue;

  const Node* const k = binary_behind(r, scaled->input(1), kMul);
  const std::optional<Variance> variance = inverse_deviation_behind(r, k != nullptr ? k->input(0) : scaled->input(1));
  if (!variance) return kNoValue;
  const Mean mean{scaled->input(0), variance->of.axis};
  if (mean_behind(r, scaled_mean->input(0)) != mean || centring_behind(r, variance->of.x) != mean) return kNoValue;
  ValueId y = r.add(LayerNorm{mean.axis, variance->epsilon}, {mean.x});
  if (k != nullptr) y = r.add(ir::Binary{kMul}, {y, k->input(1)});
  return r.add(ir::Binary{kAdd}, {y, offset->input(0)});
}

// norm(x) * c -> norm(x, c);  norm(x, scale) + c -> norm(x, scale, c)
ValueId fold_affine_into_layer_norm(Rewriter& r, const Node& node) {
  const size_t position = is_binary(&node, kMul) ? 1 : 2;
  const Node* const norm = position == 1 || is_binary(&node, kAdd) ? r.private_producer(node.input(0)) : nullptr;
  if (op_of<LayerNorm>(norm) == nullptr || norm->inputs.size() > position) return kNoValue;
  ValueIds inputs = norm->inputs;
  inputs.resize(position, kNoValue);
  inputs.push_back(as_parameter(r, node.input(1), inputs[0], norm->op.as<LayerNorm>()->axis));
  return inputs.back() != kNoValue ? r.add_instead_of(*norm, norm->op, inputs) : kNoValue;
}

}  // namespace tercel::passes
