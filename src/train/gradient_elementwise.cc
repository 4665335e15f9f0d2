// Operators on each element alone, reductions and losses.
#include <cmath>
#include <numbers>

#include "ir/ops/cumulative.h"
#include "train/gradient_rules.h"
#include "train/ops.h"

namespace tercel::train {
namespace {

using namespace ir;
using enum BinaryKind;
using enum UnaryKind;
using Gradient = std::optional<Term>;

Term one_minus(Term x) { return x.constant(1) - x; }
Term negated(Term x) { return x.apply(kNeg); }

// The gradient where low < x < high, and else zero.
Term within(Term gradient, Term x, double low, double high) {
  if (std::isfinite(low)) gradient = where(x.constant(low) < x, gradient, 0);
  return std::isfinite(high) ? where(x < high, gradient, 0) : gradient;
}

Term gelu_slope(Term x, bool by_tanh) {
  constexpr double kCubic = 0.044715;
  if (!by_tanh) {
    const Term density = (x * x * -0.5).apply(kExp) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
    return ((x / std::numbers::sqrt2).apply(kErf) + 1.0) * 0.5 + x * density;
  }
  const double factor = std::sqrt(2 / std::numbers::pi);
  const Term t = ((x * x * x * kCubic + x) * factor).apply(kTanh);
  return (t + 1.0) * 0.5 + x * one_minus(t * t) * (x * x * (3 * kCubic) + 1.0) * (0.5 * factor);
}

// Where it can, it goes by the result, so that the function stays fused with the layer before it.
Gradient of_unary(const Backward& at, size_t /*operand*/) {
  const Unary& op = *at.node.op.as<Unary>();
  const Term g = at.gradient;
  const Term x = at.operand(0);
  const Term y = at.result();
  switch (op.kind) {
    case kAbs: return g * x.apply(kSign);
    case kNeg: return negated(g);
    case kClamp: return within(g, y, op.alpha, op.beta);
    case kReciprocal: return negated(g * y * y);
    case kSqrt: return g / y * 0.5;
    case kRsqrt: return g * y * y * y * -0.5;
    case kExp: return g * y;
    case kLog: return g / x;
    case kSin: return g * x.apply(kCos);
    case kCos: return negated(g * x.apply(kSin));
    case kTan: return g * (y * y + 1.0);
    case kAsin: return g * one_minus(x * x).apply(kRsqrt);
    case kAcos: return negated(g * one_minus(x * x).apply(kRsqrt));
    case kAtan: return g / (x * x + 1.0);
    case kSinh: return g * x.apply(kCosh);
    case kCosh: return g * x.apply(kSinh);
    case kAsinh: return g * (x * x + 1.0).apply(kRsqrt);
    case kAcosh: return g * (x * x - 1.0).apply(kRsqrt);
    case kAtanh: return g / one_minus(x * x);
    case kErf: return g * negated(x * x).apply(kExp) * (2 * std::numbers::inv_sqrtpi);
    case kTanh: return g * one_minus(y * y);
    case kSigmoid: return g * y * one_minus(y);
    case kSilu: return g * (x.apply(kSigmoid) * one_minus(y) + y);
    case kSoftplus: return g * x.apply(kSigmoid);
    case kGelu:
    case kGeluTanh: return g * gelu_slope(x, op.kind == kGeluTanh);
    case kElu: return where(x < 0.0, g * (y + op.alpha), g);
    case kLeakyRelu: return where((op.alpha > 0 ? y : x) < 0.0, g * op.alpha, g);
    case kHardSigmoid: return within(g * op.alpha, y, 0, 1);
    case kHardSwish: return g * where(x < 3.0, where(x.constant(-3) < x, x / 3.0 + 0.5, 0), 1);
    case kSign:
    case kFloor:
    case kCeil:
    case kRound:
    case kNot: break;
  }
  return std::nullopt;
}

// Before it is summed over what was broadcast.
Gradient binary_share(const Backward& at, bool is_first) {
  const Term g = at.gradient;
  const Term a = at.operand(0);
  const Term b = at.operand(1);
  const Term y = at.result();
  switch (at.node.op.as<Binary>()->kind) {
    case kAdd: return g;
    case kSub: return is_first ? g : negated(g);
    case kMul: return g * (is_first ? b : a);
    case kDiv: return is_first ? g / b : negated(g * y / b);
    case kMod:
    case kFloorMod: return is_first ? g : negated(g * ((a - y) / b).apply(kRound));
    case kPow: return is_first ? g * b * a.apply(kPow, b - 1.0) : where(a.constant(0) < a, g * y * a.apply(kLog), 0);
    // On a tie, the first takes all.
    case kMax: return is_first ? where(b <= a, g, 0) : where(a < b, g, 0);
    case kMin: return is_first ? where(a <= b, g, 0) : where(b < a, g, 0);
    case kPRelu: return is_first ? where(a < 0.0, g * b, g) : g * a.apply(kMin, 0.0);
    case kAtan2: return g * (is_first ? b : negated(a)) / (a * a + b * b);
    default: return std::nullopt;
  }
}

Gradient of_binary(const Backward& at, size_t operand) {
  const Gradient share = binary_share(at, operand == 0);
  return share ? Gradient(summed_to(*share, shape_of(at.operand(operand)))) : share;
}

Gradient of_select(const Backward& at, size_t operand) {
  const Term zero = at.gradient.constant(0);
  return summed_to(operand == 1 ? where(at.operand(0), at.gradient, zero) : where(at.operand(0), zero, at.gradient),
                   shape_of(at.operand(operand)));
}

// That of a product is the product of the other factors, also where some are zero.
Term product_slopes(Term x, const Shape& axes) {
  const Term is_zero = x.apply(kEqual, 0.0);
  const Term nonzero = where(is_zero, x.constant(1), x);
  const Term own = is_zero.to(x.dtype());
  return where((own.sum(axes) - own).apply(kEqual, 0.0), nonzero.reduce(Reduce::Kind::kProduct, axes) / nonzero, 0);
}

Gradient of_reduce(const Backward& at, size_t /*operand*/) {
  const Term x = at.operand(0);
  const Term g = at.gradient;
  const Shape shape = shape_of(x);
  Shape axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != shape_of(g)[axis]) axes.push_back(axis);
  }
  const ValueIds whole{at.b.integers(shape)};
  switch (at.node.op.as<Reduce>()->kind) {
    using enum Reduce::Kind;
    case kSum: return g.broadcast(whole);
    case kMean:
      return (g * (static_cast<double>(g.value().type.size()) / static_cast<double>(element_count(shape))))
          .broadcast(whole);
    case kProduct: return g * product_slopes(x, axes);
    case kMax:
    case kMin: break;
  }
  // Equals share it.
  const Term chosen = x.apply(kEqual, at.result()).to(x.dtype());
  return chosen * (g / chosen.sum(axes));
}

Gradient of_running_sum(const Backward& at, size_t /*operand*/) {
  Cumulative op = *at.node.op.as<Cumulative>();
  op.reverse = !op.reverse;
  return at.gradient.with(at.b.add(op, {at.gradient, at.operand(1)}));
}

Gradient of_softmax(const Backward& at, size_t /*operand*/) {
  const Softmax& op = *at.node.op.as<Softmax>();
  const Term g = at.gradient;
  const Term y = at.result();
  return (op.log ? g - y.apply(kExp) * g.sum({op.axis}) : (g - (g * y).sum({op.axis})) * y) * double{op.beta};
}

Gradient of_cross_entropy(const Backward& at, size_t /*operand*/) {
  return at.gradient.with(at.node.outputs[SparseCrossEntropy::kGradient]) * at.gradient.unsqueeze({1});
}

}  // namespace

Term summed_to(Term gradient, const Shape& shape) {
  const Shape whole = shape_of(gradient);
  if (whole == shape) return gradient;
  Shape axes;
  for (int axis = 0, lacking = whole.rank() - shape.rank(); axis < whole.rank(); ++axis) {
    if (axis < lacking || shape[axis - lacking] != whole[axis]) axes.push_back(axis);
  }
  return reshaped(gradient.sum(axes), shape);
}

GradientRule elementwise_rule(const Op& op) {
  if (op.is<Unary>()) return of_unary;
  if (op.is<Binary>()) return of_binary;
  if (op.is<Select>()) return of_select;
  if (op.is<Reduce>()) return of_reduce;
  if (op.is<Softmax>()) return of_softmax;
  if (op.is<SparseCrossEntropy>()) return of_cross_entropy;
  return op.is<Cumulative>() && op.as<Cumulative>()->kind == Cumulative::Kind::kSum ? of_running_sum : nullptr;
}

}  // namespace tercel::train
