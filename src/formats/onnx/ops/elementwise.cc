// Arithmetic, comparisons, logic and casts.
#include <limits>

#include "formats/onnx/lowering.h"
#include "formats/onnx/tensors.h"
#include "ir/ops/bitcast.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;
using enum UnaryKind;

template <UnaryKind kKind>
ValueId lower_unary(Context& c) {
  return unary(c.b, kKind, c.input(0));
}

template <BinaryKind kKind>
ValueId lower_binary(Context& c) {
  return c.b.add(Binary{kKind}, {c.input(0), c.input(1)});
}

template <BinaryKind kKind>
ValueId lower_swapped(Context& c) {
  return c.b.add(Binary{kKind}, {c.input(1), c.input(0)});
}

template <BinaryKind kKind>
ValueId lower_variadic(Context& c) {
  ValueId result = c.input(0);
  for (size_t i = 1; i < c.input_count(); ++i) result = binary(c.b, kKind, result, c.input(i));
  return result;
}

ValueId lower_mean(Context& c) {
  return binary_scalar(c.b, kDiv, lower_variadic<kAdd>(c), static_cast<double>(c.input_count()));
}

ValueId lower_mod(Context& c) { return c.flag("fmod") ? lower_binary<kMod>(c) : lower_binary<kFloorMod>(c); }

// The exponent may have another type than the base, which the result has.
ValueId lower_pow(Context& c) {
  const ValueId base = c.input(0);
  const ValueId exponent = c.input(1);
  const auto power_in = [&](DType dtype) {
    return cast(c.b, c.b.add(Binary{kPow}, {cast(c.b, base, dtype), cast(c.b, exponent, dtype)}), c.b[base].dtype());
  };
  const DType dtype = c.b[base].dtype();
  if (dtype == c.b[exponent].dtype() || dtype == DType::kFloat32) return power_in(dtype);
  return power_in(is_float(dtype) || is_float(c.b[exponent].dtype()) ? DType::kFloat64 : DType::kInt64);
}

// Both follow Kahan: dividing by the inverse function of the rounded u cancels the error of that rounding.
ValueId lower_log1p(Context& c) {
  Builder& b = c.b;
  const ValueId input = c.float_input(0);
  const ValueId x = cast(b, input, DType::kFloat64);
  const ValueId u = binary_scalar(b, kAdd, x, 1);
  const ValueId correction = binary(b, kDiv, x, binary_scalar(b, kSub, u, 1));
  const ValueId y = binary(b, kMul, unary(b, kLog, u), correction);
  const ValueId is_fixed_point =
      b.add(Binary{kOr}, {binary_scalar(b, kEqual, u, 1), binary_scalar(b, kEqual, u, kInfinity)});
  return cast(b, b.add(Select{}, {is_fixed_point, x, y}), b[input].dtype());
}

ValueId lower_expm1(Context& c) {
  Builder& b = c.b;
  const ValueId input = c.float_input(0);
  const ValueId x = cast(b, input, DType::kFloat64);
  const ValueId u = unary(b, kExp, x);
  const ValueId plain = binary_scalar(b, kSub, u, 1);
  const ValueId corrected = binary(b, kMul, plain, binary(b, kDiv, x, unary(b, kLog, u)));
  const ValueId y = b.add(Select{}, {binary_scalar(b, kLess, unary(b, kAbs, x), 1), corrected, plain});
  return cast(b, b.add(Select{}, {binary_scalar(b, kEqual, u, 1), x, y}), b[input].dtype());
}

ValueId lower_bit_shift(Context& c) {
  c.attribute<std::string_view>("direction");  // It has no default.
  const auto kind = c.choice<BinaryKind>("direction", {{"LEFT", kShiftLeft}, {"RIGHT", kShiftRight}});
  const ValueId x = c.input(0);
  ValueId distance = c.input(1);
  if (const DType dtype = c.b[distance].dtype(); is_signed_integer(dtype)) {
    // A negative distance shifts everything out.
    distance = c.b.add(Select{}, {binary_scalar(c.b, kLess, distance, 0), c.b.scalar(dtype, 64), distance});
  }
  return binary(c.b, kind, x, distance);
}

ValueId lower_is_nan(Context& c) { return unary(c.b, kNot, binary(c.b, kEqual, c.input(0), c.input(0))); }

ValueId lower_is_inf(Context& c) {
  const ValueId x = c.float_input(0);
  const auto detect = [&](std::string_view attribute, double infinity) {
    // Nothing equals NaN.
    const double sought = c.flag(attribute, true) ? infinity : std::numeric_limits<double>::quiet_NaN();
    return binary_scalar(c.b, kEqual, x, sought);
  };
  return c.b.add(Binary{kOr}, {detect("detect_negative", -kInfinity), detect("detect_positive", kInfinity)});
}

ValueId lower_where(Context& c) { return c.b.add(Select{}, {c.input(0), c.input(1), c.input(2)}); }

ValueId cast_input(Context& c, DType to) {
  c.ignore({"saturate", "round_mode"});  // They concern 8-bit floats.
  return cast(c.b, c.input(0), to);
}

ValueId lower_cast(Context& c) { return cast_input(c, to_dtype(c.attribute<int64_t>("to"))); }

ValueId lower_cast_like(Context& c) { return cast_input(c, c.b[c.input(1)].dtype()); }

ValueId lower_bit_cast(Context& c) {
  const ValueId x = c.input(0);
  const DType to = to_dtype(c.attribute<int64_t>("to"));
  require(size_of(to) == size_of(c.b[x].dtype()), c.b[x].dtype(), " and ", to, " differ in width");
  return c.b.add(Bitcast{to}, {x});
}

constexpr Lowering kElementwiseLowerings[] = {
    {"Abs", lower_unary<kAbs>},
    {"Acos", lower_unary<kAcos>},
    {"Acosh", lower_unary<kAcosh>},
    {"Add", lower_binary<kAdd>},
    {"And", lower_binary<kAnd>},
    {"Asin", lower_unary<kAsin>},
    {"Asinh", lower_unary<kAsinh>},
    {"Atan", lower_unary<kAtan>},
    {"Atanh", lower_unary<kAtanh>},
    {"BitCast", lower_bit_cast},
    {"BitShift", lower_bit_shift},
    {"BitwiseAnd", lower_binary<kAnd>},
    {"BitwiseNot", lower_unary<kNot>},
    {"BitwiseOr", lower_binary<kOr>},
    {"BitwiseXor", lower_binary<kXor>},
    {"Cast", lower_cast, 6},
    {"CastLike", lower_cast_like},
    {"Ceil", lower_unary<kCeil>},
    {"Cos", lower_unary<kCos>},
    {"Cosh", lower_unary<kCosh>},
    {"Div", lower_binary<kDiv>},
    {"Equal", lower_binary<kEqual>},
    {"Erf", lower_unary<kErf>},
    {"Exp", lower_unary<kExp>},
    {"Expm1", lower_expm1},
    {"Floor", lower_unary<kFloor>},
    {"Greater", lower_swapped<kLess>},
    {"GreaterOrEqual", lower_swapped<kLessEqual>},
    {"IsInf", lower_is_inf},
    {"IsNaN", lower_is_nan},
    {"Less", lower_binary<kLess>},
    {"LessOrEqual", lower_binary<kLessEqual>},
    {"Log", lower_unary<kLog>},
    {"Log1p", lower_log1p},
    {"Max", lower_variadic<kMax>},
    {"Mean", lower_mean},
    {"Min", lower_variadic<kMin>},
    {"Mod", lower_mod},
    {"Mul", lower_binary<kMul>},
    {"Neg", lower_unary<kNeg>},
    {"Not", lower_unary<kNot>},
    {"Or", lower_binary<kOr>},
    {"Pow", lower_pow},
    {"Reciprocal", lower_unary<kReciprocal>},
    {"Round", lower_unary<kRound>},
    {"Sign", lower_unary<kSign>},
    {"Sin", lower_unary<kSin>},
    {"Sinh", lower_unary<kSinh>},
    {"Sqrt", lower_unary<kSqrt>},
    {"Sub", lower_binary<kSub>},
    {"Sum", lower_variadic<kAdd>},
    {"Tan", lower_unary<kTan>},
    {"Where", lower_where},
    {"Xor", lower_binary<kXor>},
};

}  // namespace

Lowerings elementwise_lowerings() { return kElementwiseLowerings; }

}  // namespace tercel::formats::onnx
