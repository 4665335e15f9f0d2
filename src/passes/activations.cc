// Activation functions, recognised in the pieces that exporters spell them with.
#include <cmath>
#include <limits>

#include "base/dtype.h"
#include "passes/rules.h"

namespace tercel::passes {
namespace {

using enum BinaryKind;
using enum UnaryKind;
using ir::Unary;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Constants such as 1/6 arrive rounded to float32.
bool is_about(double value, double exact) { return std::abs(value - exact) <= 2e-7 * std::abs(exact); }

const Unary* unary_of(const Node* node, UnaryKind kind) {
  const auto* unary = op_of<Unary>(node);
  return unary != nullptr && unary->kind == kind ? unary : nullptr;
}

// The second operand of a float Binary, if it is one number that leaves the first's shape alone.
std::optional<double> scalar_operand(const Rewriter& r, const Node* node) {
  if (op_of<ir::Binary>(node) == nullptr) return std::nullopt;
  const Value& operand = r[node->input(1)];
  if (!is_float(operand.dtype()) || operand.rank() > r[node->input(0)].rank()) return std::nullopt;
  const std::optional<double> number = operand.scalar();
  return number && !std::isnan(*number) ? number : std::nullopt;
}

// scale * x + shift
struct Line {
  ValueId x;
  double scale = 1;
  double shift = 0;
};

std::optional<Line> line_of(const Rewriter& r, const Node* node) {
  const std::optional<double> c = scalar_operand(r, node);
  if (!c || !std::isnormal(static_cast<float>(*c))) return std::nullopt;
  const ValueId x = node->input(0);
  switch (node->op.as<ir::Binary>()->kind) {
    case kAdd: return Line{x, 1, *c};
    case kSub: return Line{x, 1, -*c};
    case kMul: return Line{x, *c};
    case kDiv: return Line{x, 1 / *c};
    default: return std::nullopt;
  }
}

// `line` in terms of an earlier value, through a scale and a shift that nothing else reads.
Line extended(const Rewriter& r, Line line) {
  for (int step = 0; step < 2; ++step) {
    const std::optional<Line> inner = line_of(r, r.private_producer(line.x));
    if (!inner) break;
    line = {inner->x, line.scale * inner->scale, line.scale * inner->shift + line.shift};
  }
  return line;
}

// height * clamp(line, 0, 1)
struct Ramp {
  Line line;
  double height = 1;
};

std::optional<Ramp> ramp_of(const Rewriter& r, const Node* node) {
  if (const Unary* hard = unary_of(node, kHardSigmoid)) return Ramp{{node->input(0), hard->alpha, hard->beta}};
  const Unary* clamp = unary_of(node, kClamp);
  if (clamp == nullptr || clamp->alpha != 0 || !is_float(r[node->output()].dtype())) return std::nullopt;
  if (clamp->beta < 0 || !std::isnormal(static_cast<float>(clamp->beta))) return std::nullopt;
  return Ramp{extended(r, {node->input(0), 1 / clamp->beta}), clamp->beta};
}

ValueId hard_sigmoid(Rewriter& r, const Line& line) {
  return r.add(Unary{kHardSigmoid, line.scale, line.shift}, {line.x});
}

ValueId gated_activation(Rewriter& r, ValueId signal, ValueId gate) {
  const Node* gating = r.private_producer(gate);
  if (unary_of(gating, kSigmoid) != nullptr && gating->input(0) == signal) return r.add(Unary{kSilu}, {signal});

  const std::optional<Ramp> ramp = ramp_of(r, gating);
  if (!ramp || !is_about(ramp->line.scale, 1.0 / 6) || !is_about(ramp->line.shift, 0.5)) return kNoValue;
  const ValueId x = ramp->line.x;
  const std::optional<Line> factor = signal == x ? Line{x} : line_of(r, r.private_producer(signal));
  if (!factor || factor->x != x || factor->shift != 0) return kNoValue;
  const ValueId swish = r.add(Unary{kHardSwish}, {x});
  const double rest = factor->scale * ramp->height;
  return is_about(rest, 1) ? swish : r.add(ir::Binary{kMul}, {swish, r.scalar(r[x].dtype(), rest)});
}

}  // namespace

// max(x, c) -> clamp(x, c, inf);  min(x, c) -> clamp(x, -inf, c);  prelu(x, c) -> leaky_relu(x, c)
ValueId binary_to_unary(Rewriter& r, const Node& node) {
  const std::optional<double> c = scalar_operand(r, &node);
  if (!c) return kNoValue;
  switch (node.op.as<ir::Binary>()->kind) {
    case kMax: return r.add(Unary{kClamp, *c, kInfinity}, {node.input(0)});
    case kMin: return r.add(Unary{kClamp, -kInfinity, *c}, {node.input(0)});
    case kPRelu: return r.add(Unary{kLeakyRelu, *c}, {node.input(0)});
    default: return kNoValue;
  }
}

// clamp(x, -inf, inf) -> x
// clamp(clamp(x)) -> clamp(x), between what the two make of -inf and inf
ValueId merge_clamps(Rewriter& r, const Node& node) {
  const Unary* outer = unary_of(&node, kClamp);
  if (outer == nullptr || !is_float(r[node.output()].dtype())) return kNoValue;
  if (outer->alpha == -kInfinity && outer->beta == kInfinity) return node.input(0);
  const Node* producer = r.private_producer(node.input(0));
  const Unary* inner = unary_of(producer, kClamp);
  if (inner == nullptr) return kNoValue;
  const auto clamp = [](const Unary* op, double x) { return std::min(std::max(x, op->alpha), op->beta); };
  const auto both = [&](double x) { return clamp(outer, clamp(inner, x)); };
  return r.add(Unary{kClamp, both(-kInfinity), both(kInfinity)}, {producer->input(0)});
}

// clamp(a * x + b, 0, 1) -> hard_sigmoid(x, a, b)
// clamp(a * x + b, 0, k) / k -> hard_sigmoid(x, a / k, b / k)
ValueId recognize_hard_sigmoid(Rewriter& r, const Node& node) {
  if (const std::optional<Ramp> ramp = ramp_of(r, &node)) {
    return ramp->height == 1 && ramp->line.x != node.input(0) ? hard_sigmoid(r, ramp->line) : kNoValue;
  }
  const std::optional<Line> scaled = line_of(r, &node);
  if (!scaled || scaled->shift != 0) return kNoValue;
  const std::optional<Ramp> ramp = ramp_of(r, r.private_producer(scaled->x));
  return ramp && is_about(scaled->scale * ramp->height, 1) ? hard_sigmoid(r, ramp->line) : kNoValue;
}

// x * sigmoid(x) -> silu(x)
// (c * x) * (k * clamp(x / 6 + 1 / 2, 0, 1)) -> hard_swish(x) * (c * k), whose factor a later division may cancel
ValueId recognize_gated_activation(Rewriter& r, const Node& node) {
  if (!is_binary(&node, kMul)) return kNoValue;
  const ValueId found = gated_activation(r, node.input(0), node.input(1));
  return found != kNoValue ? found : gated_activation(r, node.input(1), node.input(0));
}

}  // namespace tercel::passes
