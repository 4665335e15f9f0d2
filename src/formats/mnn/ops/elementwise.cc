// Arithmetic, comparisons, activations and casts.

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "formats/mnn/lowering.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;
using enum UnaryKind;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Whether x is not zero. A comparison's own result is taken from before it became a number.
ValueId as_bool(Builder& b, ValueId x) {
  const Node* const producer = b.producer(x);
  const bool was_bool = producer != nullptr && producer->op.is<Cast>() && b[producer->input(0)].dtype() == DType::kBool;
  return was_bool ? producer->input(0) : cast(b, x, DType::kBool);
}

ValueId as_number(Builder& b, ValueId x) { return b[x].dtype() == DType::kBool ? cast(b, x, DType::kInt32) : x; }

ValueId rectified(Builder& b, ValueId x, float slope = 0) {
  return slope == 0 ? unary(b, kClamp, x, 0, kInfinity) : unary(b, kLeakyRelu, x, slope);
}

ValueId combine(Builder& b, schema::BinaryKind kind, ValueId x, ValueId y) {
  const auto plain = [&](BinaryKind plain_kind) { return binary(b, plain_kind, x, y); };
  // On integers, MNN's two remainders have each other's signs.
  const bool is_real = is_float(b[x].dtype());
  switch (kind) {
    using enum schema::BinaryKind;
    case ADD: return plain(kAdd);
    case SUB: return plain(kSub);
    case MUL: return plain(kMul);
    case DIV:
    case REALDIV: return plain(kDiv);
    case MAX_TEMP:
    case MAXIMUM: return plain(kMax);
    case MIN_TEMP:
    case MINIMUM: return plain(kMin);
    case POW: return plain(kPow);
    case FLOORDIV: return plain(kFloorDiv);
    case FLOORMOD: return plain(is_real ? kFloorMod : kMod);
    case MOD: return plain(is_real ? kMod : kFloorMod);
    case ATAN2: return plain(kAtan2);
    case LESS: return plain(kLess);
    case LESS_EQUAL: return plain(kLessEqual);
    case GREATER: return binary(b, kLess, y, x);
    case GREATER_EQUAL: return binary(b, kLessEqual, y, x);
    case EQUAL: return plain(kEqual);
    case LOGICALXOR:
    case NOTEQUAL: return unary(b, kNot, plain(kEqual));
    case LOGICALOR: return b.add(Binary{kOr}, {as_bool(b, x), as_bool(b, y)});
    case BITWISE_AND: return plain(kAnd);
    case BITWISE_OR: return plain(kOr);
    case BITWISE_XOR: return plain(kXor);
    case LEFTSHIFT: return plain(kShiftLeft);
    case RIGHTSHIFT: return plain(kShiftRight);
    case MUL_SILU: return binary(b, kMul, x, unary(b, kSilu, y));
    case SquaredDifference: {
      const ValueId difference = plain(kSub);
      return binary(b, kMul, difference, difference);
    }
    default: unsupported("kind ", static_cast<int>(kind));
  }
}

Operand binary_op(Context& c) {
  const auto& table = c.parameters<schema::BinaryOp>();
  if (table.activation() != 0 && table.activation() != 1) unsupported("activation ", table.activation());
  const ValueId x = c.input(0);
  const ValueId y = c.input(1);
  const ValueId result = as_number(c.b, combine(c.b, table.kind(), x, y));
  return {table.activation() == 1 ? rectified(c.b, result) : result, c.layout(c.b[x].rank() < c.b[y].rank() ? 1 : 0)};
}

// Coefficients weigh the terms of a sum, as in Caffe. A single one says nothing.
ValueId eltwise(Context& c) {
  using enum schema::EltwiseKind;
  const auto& table = c.parameters<schema::Eltwise>();
  const auto& weights = items(table.coefficients());
  if (table.kind() < PROD || table.kind() > SUB) unsupported("kind ", static_cast<int>(table.kind()));
  if (weights.size() == 2 && weights[0] == 1 && weights[1] == 0) return c.input(0);
  const bool is_weighted = weights.size() > 1;
  if (is_weighted && table.kind() != SUM) unsupported("coefficients on anything but a sum");
  require(!is_weighted || weights.size() == c.input_count(), "expected a coefficient for each of its ", c.input_count(),
          " inputs, got ", weights.size());
  const auto term = [&](size_t i) {
    return is_weighted ? binary_scalar(c.b, kMul, c.input(i), weights[i]) : c.input(i);
  };
  const BinaryKind kind = std::array{kMul, kAdd, kMax, kSub}[static_cast<size_t>(table.kind())];
  ValueId result = term(0);
  for (size_t i = 1; i < c.input_count(); ++i) result = binary(c.b, kind, result, term(i));
  return result;
}

// Adding the float just below a half, and not a half, leaves 0.49999997 and large odd numbers alone.
ValueId round_ties_away(Builder& b, ValueId x) {
  const ValueId magnitude = unary(b, kFloor, binary_scalar(b, kAdd, unary(b, kAbs, x), 0.5 - 0x1p-25));
  return binary(b, kMul, magnitude, unary(b, kSign, x));
}

// Winitzki's approximation, good to 0.2%, and then Newton's method in float64.
ValueId inverse_erf(Builder& b, ValueId input) {
  constexpr double kA = 0.147;
  constexpr int kNewtonSteps = 3;
  const auto square = [&](ValueId value) { return binary(b, kMul, value, value); };
  const ValueId x = cast(b, input, DType::kFloat64);
  const ValueId log = unary(b, kLog, binary_scalar(b, kAdd, unary(b, kNeg, square(x)), 1));
  const ValueId t = binary_scalar(b, kAdd, binary_scalar(b, kDiv, log, 2), 2 / (std::numbers::pi * kA));
  const ValueId root = unary(b, kSqrt, b.add(Binary{kSub}, {square(t), binary_scalar(b, kDiv, log, kA)}));
  const ValueId guess = b.add(Binary{kMul}, {unary(b, kSqrt, binary(b, kSub, root, t)), unary(b, kSign, x)});
  ValueId y = guess;
  for (int step = 0; step < kNewtonSteps; ++step) {
    const ValueId error = binary_scalar(b, kDiv, binary(b, kSub, unary(b, kErf, y), x), 2 * std::numbers::inv_sqrtpi);
    y = binary(b, kSub, y, binary(b, kMul, error, unary(b, kExp, square(y))));
  }
  return cast(b, b.add(Select{}, {binary_scalar(b, kEqual, log, -kInfinity), guess, y}), b[input].dtype());
}

constexpr std::pair<schema::UnaryKind, UnaryKind> kPlainFunctions[] = {
    {schema::UnaryKind::ABS, kAbs},
    {schema::UnaryKind::NEG, kNeg},
    {schema::UnaryKind::FLOOR, kFloor},
    {schema::UnaryKind::CEIL, kCeil},
    {schema::UnaryKind::SQRT, kSqrt},
    {schema::UnaryKind::RSQRT, kRsqrt},
    {schema::UnaryKind::EXP, kExp},
    {schema::UnaryKind::LOG, kLog},
    {schema::UnaryKind::SIN, kSin},
    {schema::UnaryKind::COS, kCos},
    {schema::UnaryKind::TAN, kTan},
    {schema::UnaryKind::ASIN, kAsin},
    {schema::UnaryKind::ACOS, kAcos},
    {schema::UnaryKind::ATAN, kAtan},
    {schema::UnaryKind::RECIPROCAL, kReciprocal},
    {schema::UnaryKind::BNLL, kSoftplus},
    {schema::UnaryKind::ACOSH, kAcosh},
    {schema::UnaryKind::SINH, kSinh},
    {schema::UnaryKind::ASINH, kAsinh},
    {schema::UnaryKind::ATANH, kAtanh},
    {schema::UnaryKind::SIGN, kSign},
    {schema::UnaryKind::COSH, kCosh},
    {schema::UnaryKind::ERF, kErf},
    {schema::UnaryKind::SIGMOID, kSigmoid},
    {schema::UnaryKind::TANH, kTanh},
    {schema::UnaryKind::HARDSWISH, kHardSwish},
    {schema::UnaryKind::GELU, kGeluTanh},
    {schema::UnaryKind::GELU_STANDARD, kGelu},
    {schema::UnaryKind::SILU, kSilu},
};

// The table has the results for -127 to 127.
ValueId look_up(Context& c, const schema::UnaryOp& table) {
  const ValueId results = c.b.constant(c.constants.of(table.table_int8(), {255}));
  const ValueId x = unary(c.b, kClamp, cast(c.b, c.input(0), DType::kInt32), -127, 127);
  return c.b.add(Gather{}, {results, binary_scalar(c.b, kAdd, x, 127)});
}

ValueId unary_op(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::UnaryOp>();
  const ValueId x = c.input(0);
  if (b[x].dtype() == DType::kInt8 && table.table_int8() != nullptr) return look_up(c, table);
  for (const auto& [listed, kind] : kPlainFunctions) {
    if (listed == table.kind()) return unary(b, kind, x);
  }
  switch (table.kind()) {
    using enum schema::UnaryKind;
    case SQUARE: return binary(b, kMul, x, x);
    case LOG1P: return unary(b, kLog, binary_scalar(b, kAdd, x, 1));
    case EXPM1: return binary_scalar(b, kSub, unary(b, kExp, x), 1);
    case ERFC: return b.add(Binary{kSub}, {b.scalar(b[x].dtype(), 1), unary(b, kErf, x)});
    case ERFINV: return inverse_erf(b, x);
    case ROUND: return round_ties_away(b, x);
    default: unsupported("kind ", static_cast<int>(table.kind()));
  }
}

ValueId sigmoid(Context& c) { return unary(c.b, kSigmoid, c.input(0)); }

ValueId hyperbolic_tangent(Context& c) { return unary(c.b, kTanh, c.input(0)); }

ValueId relu(Context& c) { return rectified(c.b, c.input(0), c.parameters_or_defaults<schema::Relu>().slope()); }

// The converter writes the largest float for an open bound.
ValueId relu6(Context& c) {
  const auto& table = c.parameters_or_defaults<schema::Relu6>();
  const auto bound = [](float x) { return std::abs(x) == std::numeric_limits<float>::max() ? x * kInfinity : x; };
  return unary(c.b, kClamp, c.input(0), bound(table.min()), bound(table.max()));
}

ValueId elu(Context& c) { return unary(c.b, kElu, c.input(0), c.parameters<schema::ELU>().alpha()); }

ValueId selu(Context& c) {
  const auto& table = c.parameters<schema::Selu>();
  return binary_scalar(c.b, kMul, unary(c.b, kElu, c.input(0), table.alpha()), table.scale());
}

ValueId threshold(Context& c) {
  const ValueId x = c.input(0);
  const DType dtype = c.b[x].dtype();
  return cast(c.b, binary(c.b, kLess, c.b.scalar(dtype, c.parameters<schema::ELU>().alpha()), x), dtype);
}

Operand select(Context& c) {
  return {c.b.add(Select{}, {as_bool(c.b, c.input(0)), c.input(1), c.input(2)}), c.layout(1)};
}

// The table's `source` is often unset, and MNN ignores it too.
ValueId cast_to(Context& c) {
  const schema::DataType target = c.parameters<schema::CastParam>().target();
  return cast(c.b, target == schema::DataType::BOOL ? as_bool(c.b, c.input(0)) : c.input(0), to_dtype(target));
}

ValueId cast_like(Context& c) {
  const ValueId x = c.input(0);
  return cast(c.b, x, c.b[c.input(1)].dtype());
}

using Type = schema::OpType;

constexpr Lowering kElementwiseLowerings[] = {
    {Type::BinaryOp, binary_op},
    {Type::Eltwise, eltwise},
    {Type::UnaryOp, unary_op},
    {Type::Sigmoid, sigmoid},
    {Type::TanH, hyperbolic_tangent},
    {Type::ReLU, relu},
    {Type::ReLU6, relu6},
    {Type::ELU, elu},
    {Type::Selu, selu},
    {Type::Threshold, threshold},
    {Type::Select, select},
    {Type::Cast, cast_to},
    {Type::CastLike, cast_like},
};

}  // namespace

Lowerings elementwise_lowerings() { return kElementwiseLowerings; }

}  // namespace tercel::formats::mnn
