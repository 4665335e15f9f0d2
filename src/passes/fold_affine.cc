// Scales and shifts by constants: batch normalisation, biases and the normalisation of inputs.
#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "passes/rules.h"

namespace tercel::passes {
namespace {

using enum BinaryKind;
using ir::Binary;

// A step's constant is read to see that it is finite, so it must be cheap to compute.
constexpr int64_t kMaxChannels = 1 << 16;

// x * c, x / c, x + c or x - c, where c is a constant that varies along at most one axis of x.
struct Step {
  static constexpr int kNoAxis = 0;

  BinaryKind kind;
  ValueId x;
  ValueId c;
  int axis = kNoAxis;  // -1 is the last.

  bool scales() const { return kind == kMul || kind == kDiv; }
};

std::optional<Step> step_of(const Rewriter& r, const Node* node) {
  const auto* binary = op_of<Binary>(node);
  if (binary == nullptr) return std::nullopt;
  Step step{binary->kind, node->input(0), node->input(1)};
  const Value& c = r[step.c];
  if (!step.scales() && step.kind != kAdd && step.kind != kSub) return std::nullopt;
  // Narrower floats have too little range and precision to be reassociated.
  if (c.dtype() != DType::kFloat32 && c.dtype() != DType::kFloat64) return std::nullopt;
  if (!c.constant || c.type.size() > kMaxChannels || !fits_within(c.dims(), r[step.x].dims())) return std::nullopt;
  for (int axis = -c.rank(); axis < 0; ++axis) {
    if (c.dims().end()[axis].is(1)) continue;
    if (step.axis != Step::kNoAxis) return std::nullopt;
    step.axis = axis;
  }
  return step;
}

// An infinite factor doesn't distribute over a sum, and nor does a division by zero.
bool is_finite(const Rewriter& r, ValueId c, BinaryKind use) {
  return std::ranges::all_of(to_vector<double>(r[c].constant->load()),
                             [&](double value) { return std::isfinite(value) && (use != kDiv || value != 0); });
}

bool has_weights(const Rewriter& r, const Node* node) {
  return node != nullptr && node->op.is<ir::Conv, ir::ConvTranspose, ir::MatMul>() && r[node->input(1)].constant;
}

// The axis of the weights that becomes the result's last.
int filter_axis(const Rewriter& r, const Node& linear) {
  const auto* matmul = linear.op.as<ir::MatMul>();
  return matmul == nullptr ? 0 : r[linear.input(1)].rank() - (matmul->transpose_b ? 2 : 1);
}

// The node with weights whose result only the step reads, directly or through a reshape that keeps the step's axis.
const Node* linear_before(const Rewriter& r, const Step& step) {
  if (step.axis < -1) return nullptr;
  const Node* node = r.private_producer(step.x);
  if (op_of<ir::Reshape>(node) == nullptr) return has_weights(r, node) ? node : nullptr;
  const Node* linear = r.private_producer(node->input(0));
  if (!has_weights(r, linear)) return nullptr;
  return step.axis == Step::kNoAxis || r[linear->output()].dims().back().is(r[step.x].dims().back()) ? linear : nullptr;
}

// The steps that end in `last` and that nothing else reads, in order. More than three would have been collapsed.
std::vector<Step> chain_of(const Rewriter& r, const Step& last) {
  std::vector<Step> chain{last};
  for (int axis = last.axis; chain.size() < 3;) {
    const std::optional<Step> step = step_of(r, r.private_producer(chain.front().x));
    if (!step || (axis != Step::kNoAxis && step->axis != Step::kNoAxis && axis != step->axis)) break;
    axis = std::min(axis, step->axis);
    chain.insert(chain.begin(), *step);
  }
  return chain;
}

}  // namespace

// linear(x, w, b) * c -> linear(x, w * c, b * c)
// linear(x, w, b) + c -> linear(x, w, b + c)
ValueId fold_affine_into_weights(Rewriter& r, const Node& node) {
  const std::optional<Step> step = step_of(r, &node);
  if (!step) return kNoValue;
  const Node* linear = linear_before(r, *step);
  if (linear == nullptr) return kNoValue;
  ValueIds inputs = linear->inputs;
  inputs.resize(std::max<size_t>(inputs.size(), 3), kNoValue);
  ValueId& bias = inputs[2];
  if ((bias != kNoValue && !r[bias].constant) || !is_finite(r, step->c, step->kind)) return kNoValue;

  const ir::TensorType& weights = r[inputs[1]].type;
  const int axis = filter_axis(r, *linear);
  const int64_t count = r[step->c].type.size();
  if (step->scales()) {
    Shape along_filters = Shape::filled(weights.rank() - axis, 1);
    along_filters[0] = count;
    inputs[1] = r.add(Binary{step->kind}, {inputs[1], r.reshape(step->c, along_filters)});
  } else if (bias == kNoValue) {
    bias = r.add(ir::Broadcast{}, {r.scalar(weights.dtype, 0), r.integers(Shape{weights.shape()[axis]})});
  }
  if (bias != kNoValue) bias = r.add(Binary{step->kind}, {bias, r.reshape(step->c, {count})});
  const ValueId folded = r.add_instead_of(*linear, linear->op, inputs);
  const Node& last = *r.producer(step->x);
  return &last == linear ? folded : r.add_instead_of(last, last.op, {folded, last.input(1)});
}

// linear(x * c, w, b) -> linear(x, w * c, b), for one number c. A shift can't follow: padding isn't shifted.
ValueId fold_input_scale_into_weights(Rewriter& r, const Node& node) {
  if (!has_weights(r, &node)) return kNoValue;
  const std::optional<Step> step = step_of(r, r.private_producer(node.input(0)));
  if (!step || !step->scales() || step->axis != Step::kNoAxis || !is_finite(r, step->c, step->kind)) return kNoValue;
  ValueIds inputs = node.inputs;
  inputs[0] = step->x;
  inputs[1] = r.add(Binary{step->kind}, {inputs[1], r.reshape(step->c, {})});
  return r.add(node.op, inputs);
}

// Any steps -> x * scale + shift, where that is fewer. (x - mean) / deviation stays: it is the more precise.
ValueId collapse_affine_steps(Rewriter& r, const Node& node) {
  const std::optional<Step> last = step_of(r, &node);
  if (!last) return kNoValue;
  const std::vector<Step> chain = chain_of(r, *last);
  const bool scales = std::ranges::any_of(chain, &Step::scales);
  const bool shifts = !std::ranges::all_of(chain, &Step::scales);
  if (chain.size() <= (scales && shifts ? 2U : 1U)) return kNoValue;

  const DType dtype = r[last->c].dtype();
  ValueId scale = r.scalar(dtype, 1);
  ValueId shift = r.scalar(dtype, 0);
  for (const Step& step : chain) {
    if (!is_finite(r, step.c, step.kind)) return kNoValue;
    if (step.scales()) scale = r.add(Binary{step.kind}, {scale, step.c});
    shift = r.add(Binary{step.kind}, {shift, step.c});
  }
  if (!is_finite(r, scale, kMul) || !is_finite(r, shift, kAdd)) return kNoValue;
  const ValueId scaled = scales ? r.add(Binary{kMul}, {chain.front().x, scale}) : chain.front().x;
  return shifts ? r.add(Binary{kAdd}, {scaled, shift}) : scaled;
}

}  // namespace tercel::passes
