// Operators that move or resample elements.
#include "base/dtype.h"
#include "ir/ops/expect.h"
#include "ir/ops/scatter.h"
#include "train/gradient_rules.h"

namespace tercel::train {
namespace {

using namespace ir;
using Gradient = std::optional<Term>;

Term zeros(Builder& b, const Shape& shape) {
  return Term(b, b.scalar(DType::kFloat32, 0)).broadcast({b.integers(shape)});
}

Gradient of_reshape(const Backward& at, size_t /*operand*/) { return reshaped(at.gradient, shape_of(at.operand(0))); }

Gradient of_broadcast(const Backward& at, size_t /*operand*/) {
  return summed_to(at.gradient, shape_of(at.operand(0)));
}

Gradient of_transpose(const Backward& at, size_t /*operand*/) {
  return at.gradient.transpose(inverse_permutation(at.node.op.as<Transpose>()->permutation));
}

Gradient of_concat(const Backward& at, size_t operand) {
  const int axis = at.node.op.as<Concat>()->axis;
  int64_t start = 0;
  for (size_t i = 0; i < operand; ++i) start += shape_of(at.operand(i))[axis];
  return at.gradient.slice(axis, start, start + shape_of(at.operand(operand))[axis]);
}

// For any operator that picks elements of its first operand: it is run on their places, and the gradient is added up at
// those. A place past the end stands for a constant of a Pad.
Gradient of_picks(const Backward& at, size_t /*operand*/) {
  Builder& b = at.b;
  const Shape shape = shape_of(at.operand(0));
  const int64_t count = element_count(shape);
  ValueIds operands = at.node.inputs;
  operands[0] = reshaped(formats::positions(formats::count_of(b, count)), shape);
  if (at.node.op.is<Pad>()) operands = {operands[0], operands[1], b.scalar(DType::kInt64, static_cast<double>(count))};
  const ValueId places = reshape(b, b.add(at.node.op, operands), {-1, 1});
  const ValueId sums =
      b.add(ScatterNd{ScatterNd::Reduction::kAdd}, {zeros(b, {count + 1}), places, reshaped(at.gradient, {-1})});
  return reshaped(at.gradient.with(sums).slice(0, 0, count), shape);
}

Gradient of_slice(const Backward& at, size_t operand) {
  const auto starts = at.operand(1).value().integers();
  const auto axes = at.operand(3).value().integers();
  const auto steps = at.node.input(4) != kNoValue ? at.operand(4).value().integers() : std::vector<int64_t>();
  if (!starts || !axes || !steps || std::ranges::count(*steps, 1) < std::ssize(*steps)) return of_picks(at, operand);

  const Shape whole = shape_of(at.operand(0));
  std::vector<int64_t> pads(2 * whole.size());
  for (size_t i = 0; i < axes->size(); ++i) {
    const int axis = normalize_axis((*axes)[i], whole.rank());
    pads[axis] = std::clamp<int64_t>((*starts)[i] + ((*starts)[i] < 0 ? whole[axis] : 0), 0, whole[axis]);
    pads[whole.size() + axis] = whole[axis] - pads[axis] - shape_of(at.gradient)[axis];
  }
  return at.gradient.with(at.b.add(Pad{}, {at.gradient, at.b.integers(pads)}));
}

Gradient of_pad(const Backward& at, size_t operand) {
  if (at.node.op.as<Pad>()->mode != Pad::Mode::kConstant) return operand == 0 ? of_picks(at, operand) : std::nullopt;
  const Term inner = at.gradient.with(at.b.add(Pad{}, {at.gradient, at.operand(1).apply(UnaryKind::kNeg)}));
  return operand == 0 ? inner : reshaped(summed_to(at.gradient, {}) - summed_to(inner, {}), shape_of(at.operand(2)));
}

// Whole rows at a time, as a table of embeddings needs it.
Gradient of_gather(const Backward& at, size_t operand) {
  if (const Gather& op = *at.node.op.as<Gather>(); op.axis > 0 || op.batch_dims > 0) return of_picks(at, operand);
  const ValueId places = unsqueeze(at.b, at.operand(1), Shape{-1});
  return at.gradient.with(
      at.b.add(ScatterNd{ScatterNd::Reduction::kAdd}, {zeros(at.b, shape_of(at.operand(0))), places, at.gradient}));
}

Gradient of_scatter(const Backward& at, size_t operand) {
  const Term g = at.gradient;
  if (operand == 2) return g.with(at.b.add(GatherNd{}, {g, at.operand(1)}));
  if (at.node.op.as<ScatterNd>()->reduction == ScatterNd::Reduction::kAdd) return g;
  return g.with(at.b.add(ScatterNd{}, {g, at.operand(1), zeros(at.b, shape_of(at.operand(2)))}));
}

// Along each axis, resampling is a product with a matrix of weights.
Gradient of_resize(const Backward& at, size_t operand) {
  const Resize& op = *at.node.op.as<Resize>();
  if (operand > 0) return std::nullopt;
  Term g = at.gradient;
  for (int i = 0; i < op.axes.rank(); ++i) {
    const auto axis = static_cast<int>(op.axes[i]);
    const int64_t input = shape_of(at.operand(0))[axis];
    const float scale = at.node.input(2) != kNoValue ? to_vector<float>(at.operand(2).value().known)[i] : 0;
    Shape shape = shape_of(g);
    const auto [outer, output, inner] = split_at(shape, axis);
    std::vector<float> weights(input * output);
    for (int64_t position = 0; position < output; ++position) {
      const auto [low, high, weight] = op.sample(position, input, output, scale);
      weights[low * output + position] += 1 - weight;
      weights[high * output + position] += weight;
    }
    shape[axis] = input;
    g = reshaped(g.with(at.b.add(MatMul{}, {at.b.constant(Tensor::of({input, output}, weights)),
                                            reshaped(g, {outer, output, inner})})),
                 shape);
  }
  return g;
}

}  // namespace

GradientRule movement_rule(const Op& op) {
  if (op.is<Reshape, Expect, Cast>()) return of_reshape;
  if (op.is<Broadcast>()) return of_broadcast;
  if (op.is<Transpose>()) return of_transpose;
  if (op.is<Concat>()) return of_concat;
  if (op.is<Slice>()) return of_slice;
  if (op.is<Pad>()) return of_pad;
  if (op.is<Gather>()) return of_gather;
  if (op.is<GatherNd>()) return of_picks;
  if (op.is<Resize>()) return of_resize;
  const auto* const scatter = op.as<ScatterNd>();
  return scatter != nullptr && scatter->reduction <= ScatterNd::Reduction::kAdd ? of_scatter : nullptr;
}

}  // namespace tercel::train
