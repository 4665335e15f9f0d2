#include <numbers>

#include "formats/common/reals.h"
#include "formats/writing/expansions.h"

namespace tercel::formats::writing {
namespace {

using namespace ir;
using enum UnaryKind;
using enum BinaryKind;

Term is_negative(Term x) { return x < 0.0; }
Term equals(Term x, double number) { return x.apply(kEqual, number); }
Term one_minus(Term x) { return x.constant(1) - x; }

Term clamp(Term x, double low, double high) { return x.with(unary(x.builder(), kClamp, x, low, high)); }

Term round_to_even(Term x) {
  const Term below = x.apply(kFloor);
  const Term rest = x - below;
  const Term is_odd = below - (below * 0.5).apply(kFloor) * 2.0;
  const Term is_over = (rest.constant(0.5) < rest).to(x.dtype());
  return below + is_over + equals(rest, 0.5).to(x.dtype()) * is_odd;
}

// Formula 7.1.26 of Abramowitz and Stegun, which is good to 1.5e-7.
Term error_function(Term x) {
  const Term t = x.constant(1) / (x.apply(kAbs) * 0.3275911 + 1.0);
  Term series = t * 1.061405429;
  for (const double coefficient : {-1.453152027, 1.421413741, -0.284496736, 0.254829592})
    series = (series + coefficient) * t;
  return one_minus(series * (x * x).apply(kNeg).apply(kExp)) * x.apply(kSign);
}

Term arc_tangent(Term y, Term x) {
  const Term half_turn = where(is_negative(y), y.constant(-std::numbers::pi), std::numbers::pi);
  const Term angle = (y / x).apply(kAtan) + where(is_negative(x), half_turn, 0);
  return where(equals(x, 0) & equals(y, 0), y.constant(0), angle);
}

Term floor_divide_integers(Term a, Term b) {
  const Term quotient = a / b;
  const Term rest = a - quotient * b;
  return quotient - is_negative(rest.apply(kSign) * b.apply(kSign)).to(a.dtype());
}

}  // namespace

Term spell_unary(const Unary& op, Term x) {
  const auto exp = [](Term y) { return y.apply(kExp); };
  switch (op.kind) {
    case kAbs: return x.apply(kMax, x.apply(kNeg));
    case kNeg: return is_float(x.dtype()) ? x * -1.0 : x.constant(0) - x;
    case kSign: return (x.constant(0) < x).to(x.dtype()) - is_negative(x).to(x.dtype());
    case kClamp:
      if (std::isfinite(op.alpha)) x = x.apply(kMax, op.alpha);
      return std::isfinite(op.beta) ? x.apply(kMin, op.beta) : x;
    case kCeil: return x.apply(kNeg).apply(kFloor).apply(kNeg);
    case kRound: return round_to_even(x);
    case kReciprocal: return x.constant(1) / x;
    case kRsqrt: return x.apply(kSqrt).apply(kReciprocal);
    case kTan: return x.apply(kSin) / x.apply(kCos);
    case kAsin: return x.apply(kAtan2, one_minus(x * x).apply(kSqrt));
    case kAcos: return one_minus(x * x).apply(kSqrt).apply(kAtan2, x);
    case kAtan: return x.apply(kAtan2, x.constant(1).broadcast({x.shape()}));
    case kSinh: return x.apply(kTanh) * x.apply(kCosh);
    case kCosh: return (exp(x) + exp(x.apply(kNeg))) * 0.5;
    case kAsinh: return ((x * x + 1.0).apply(kSqrt) + x.apply(kAbs)).apply(kLog) * x.apply(kSign);
    case kAcosh: return ((x * x - 1.0).apply(kSqrt) + x).apply(kLog);
    case kAtanh: return ((x + 1.0) / one_minus(x)).apply(kLog) * 0.5;
    case kErf: return error_function(x);
    case kTanh: return (x * 2.0).apply(kSigmoid) * 2.0 - 1.0;
    case kSigmoid: return (exp(x.apply(kNeg)) + 1.0).apply(kReciprocal);
    case kSilu: return x * x.apply(kSigmoid);
    case kSoftplus: return (exp(x.apply(kAbs).apply(kNeg)) + 1.0).apply(kLog) + x.apply(kMax, 0.0);
    case kGelu: return ((x / std::numbers::sqrt2).apply(kErf) + 1.0) * x * 0.5;
    case kGeluTanh:
      return (((x * x * x * 0.044715 + x) * std::sqrt(2 / std::numbers::pi)).apply(kTanh) + 1.0) * x * 0.5;
    case kElu: return (exp(x.apply(kMin, 0.0)) - 1.0) * op.alpha + x.apply(kMax, 0.0);
    case kLeakyRelu: return x.apply(kPRelu, op.alpha);
    case kHardSigmoid: return clamp(x * op.alpha + op.beta, 0, 1);
    case kHardSwish: return x * x.with(unary(x.builder(), kHardSigmoid, x, 1.0 / 6, 0.5));
    case kNot:
      if (x.dtype() == DType::kBool) return equals(x.to(DType::kInt32), 0);
      return x.constant(is_signed_integer(x.dtype()) ? -1 : std::numeric_limits<double>::max()) - x;
    default: unsupported("it has no ", op.describe(), " of ", x.dtype());
  }
}

Term spell_binary(BinaryKind kind, Term a, Term b) {
  const bool is_real = is_float(a.dtype());
  if (a.dtype() == DType::kBool) {
    const BinaryKind on_numbers = kind == kAnd ? kMin : kind == kOr ? kMax : kind == kXor ? kSub : kind;
    return a.to(DType::kInt32).apply(on_numbers, b.to(DType::kInt32)).to(DType::kBool);
  }
  switch (kind) {
    case kFloorDiv: return is_real ? (a / b).apply(kFloor) : floor_divide_integers(a, b);
    case kMod: return is_real ? a.apply(kAbs).apply(kFloorMod, b.apply(kAbs)) * a.apply(kSign) : a - a / b * b;
    case kFloorMod: {
      const Term rest = a.apply(kMod, b);
      return where(is_negative(rest.apply(kSign) * b.apply(kSign)), rest + b, rest);
    }
    case kPRelu: return a.apply(kMin, 0.0) * b + a.apply(kMax, 0.0);
    case kAtan2: return arc_tangent(a, b);
    default: unsupported("it has no ", Binary{kind}.describe(), " of ", a.dtype());
  }
}

Results spell_quantize(Builder& b, const Node& node) {
  const Quantize& op = *node.op.as<Quantize>();
  const auto real = [&](size_t index) { return Term(b, node.input(index)).to(DType::kFloat32); };
  const Term steps = real(0) / real(1);
  // Adding the float just below a half leaves 0.49999997 and large odd numbers alone.
  const Term rounded = op.ties == Ties::kToEven
                           ? steps.apply(kRound)
                           : (steps.apply(kAbs) + (0.5 - 0x1p-25)).apply(kFloor) * steps.apply(kSign);
  constexpr double kLargestFloatInInt32 = 0x1p31 - 128;
  return clamp(rounded + real(2), range_of(op.to).low, std::min<double>(range_of(op.to).high, kLargestFloatInInt32))
      .to(op.to);
}

Results spell_dequantize(Builder& b, const Node& node) {
  const auto real = [&](size_t index) { return Term(b, node.input(index)).to(DType::kFloat32); };
  return ((real(0) - real(2)) * real(1)).to(b[node.input(1)].dtype());
}

Results spell_scaled(Builder& b, const Node& node) {
  const Scaled& scaled = *node.op.as<Scaled>();
  ValueIds operands = node.inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!scaled.operands[i].scales.empty()) operands[i] = to_reals(b, operands[i], scaled.operands[i]);
  }
  Term y(b, b.add(scaled.op, operands));
  const auto real = [&](int32_t integer) { return (integer - scaled.result.zero) * double{scaled.result.scale}; };
  if (scaled.clamps()) y = clamp(y, real(scaled.bounds.low), real(scaled.bounds.high));
  return to_integers(b, y, scaled.to, to_quantization(scaled.result));
}

Results on_lists(Builder& b, const Node& node) {
  const TensorType type = node.op.infer(b.graph().operands(node.inputs))[0];
  Term whole(b, node.input(0));
  for (const ValueId id : node.inputs) whole = whole.broadcast({whole.with(id).shape()});
  const ValueId shape = type.is_static() ? b.integers(type.shape()) : whole.shape();
  ValueIds lists = node.inputs;
  for (ValueId& id : lists) id = reshape(b, whole.with(id).broadcast({shape}), {-1});
  return reshape_to(b, b.add(node.op, lists), {shape});
}

}  // namespace tercel::formats::writing
