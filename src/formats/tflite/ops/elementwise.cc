// Arithmetic, activations, comparisons and casts.
#include "formats/tflite/lowering.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;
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

template <BinaryKind kKind, class Options>
ValueId lower_arithmetic(Context& c) {
  return c.activate(c.options<Options>(), lower_binary<kKind>(c));
}

template <schema::Activation kActivation>
ValueId lower_activation(Context& c) {
  return c.activate(kActivation, c.input(0));
}

ValueId lower_relu_0_to_1(Context& c) { return unary(c.b, kClamp, c.input(0), 0, 1); }

ValueId lower_elu(Context& c) { return unary(c.b, kElu, c.input(0), 1); }

ValueId lower_leaky_relu(Context& c) {
  return unary(c.b, kLeakyRelu, c.input(0), c.options<schema::LeakyReluOptions>().alpha());
}

ValueId lower_gelu(Context& c) {
  return unary(c.b, c.options<schema::GeluOptions>().approximate() ? kGeluTanh : kGelu, c.input(0));
}

ValueId lower_square(Context& c) { return binary(c.b, kMul, c.input(0), c.input(0)); }

ValueId lower_squared_difference(Context& c) {
  const ValueId difference = lower_binary<kSub>(c);
  return binary(c.b, kMul, difference, difference);
}

ValueId lower_add_n(Context& c) {
  ValueId sum = c.input(0);
  for (size_t i = 1; i < c.input_count(); ++i) sum = binary(c.b, kAdd, sum, c.input(i));
  return sum;
}

ValueId lower_not_equal(Context& c) { return unary(c.b, kNot, lower_binary<kEqual>(c)); }

// Unlike SELECT_V2's, a condition of one axis chooses along the first.
ValueId lower_select(Context& c) {
  ValueId condition = c.input(0);
  const int rank = c.b[c.input(1)].rank();
  if (c.b[condition].rank() == 1 && rank > 1) {
    condition = unsqueeze(c.b, condition, identity_permutation(rank).slice(1, rank));
  }
  return c.b.add(Select{}, {condition, c.input(1), c.input(2)});
}

ValueId lower_select_v2(Context& c) { return c.b.add(Select{}, c.inputs()); }

// The tensors' types decide; CastOptions only repeats them.
ValueId lower_cast(Context& c) { return cast(c.b, c.input(0), c.output_dtype()); }

ValueId lower_dequantize(Context& c) {
  const DType stored = c.b[c.input(0)].dtype();
  if (!is_float(stored)) unsupported(stored, " tensors that have no scale");
  return lower_cast(c);
}

constexpr Lowering kLowerings[] = {
    {ABS, 1, lower_unary<kAbs>},
    {ADD, 2, lower_arithmetic<kAdd, schema::AddOptions>},
    {ADD_N, Lowering::kAnyNumber, lower_add_n},
    {BITWISE_XOR, 2, lower_binary<kXor>},
    {CAST, 1, lower_cast},
    {CEIL, 1, lower_unary<kCeil>, Elements::kFloat},
    {COS, 1, lower_unary<kCos>, Elements::kFloat},
    {DEQUANTIZE, 1, lower_dequantize, Elements::kFloat},
    {DIV, 2, lower_arithmetic<kDiv, schema::DivOptions>},
    {ELU, 1, lower_elu, Elements::kFloat},
    {EQUAL, 2, lower_binary<kEqual>},
    {EXP, 1, lower_unary<kExp>, Elements::kFloat},
    {FLOOR, 1, lower_unary<kFloor>, Elements::kFloat},
    {FLOOR_DIV, 2, lower_binary<kFloorDiv>},
    {FLOOR_MOD, 2, lower_binary<kFloorMod>},
    {GELU, 1, lower_gelu, Elements::kFloat},
    {GREATER, 2, lower_swapped<kLess>},
    {GREATER_EQUAL, 2, lower_swapped<kLessEqual>},
    {HARD_SWISH, 1, lower_unary<kHardSwish>, Elements::kFloat},
    {LEAKY_RELU, 1, lower_leaky_relu, Elements::kFloat},
    {LESS, 2, lower_binary<kLess>},
    {LESS_EQUAL, 2, lower_binary<kLessEqual>},
    {LOG, 1, lower_unary<kLog>, Elements::kFloat},
    {LOGICAL_AND, 2, lower_binary<kAnd>},
    {LOGICAL_NOT, 1, lower_unary<kNot>},
    {LOGICAL_OR, 2, lower_binary<kOr>},
    {LOGISTIC, 1, lower_unary<kSigmoid>, Elements::kFloat},
    {MAXIMUM, 2, lower_binary<kMax>},
    {MINIMUM, 2, lower_binary<kMin>},
    {MUL, 2, lower_arithmetic<kMul, schema::MulOptions>},
    {NEG, 1, lower_unary<kNeg>},
    {NOT_EQUAL, 2, lower_not_equal},
    {POW, 2, lower_binary<kPow>},
    {PRELU, 2, lower_binary<kPRelu>, Elements::kFloat},
    {RELU, 1, lower_activation<schema::Activation::RELU>, Elements::kFloat},
    {RELU6, 1, lower_activation<schema::Activation::RELU6>, Elements::kFloat},
    {RELU_0_TO_1, 1, lower_relu_0_to_1, Elements::kFloat},
    {RELU_N1_TO_1, 1, lower_activation<schema::Activation::RELU_N1_TO_1>, Elements::kFloat},
    {ROUND, 1, lower_unary<kRound>, Elements::kFloat},
    {RSQRT, 1, lower_unary<kRsqrt>, Elements::kFloat},
    {SELECT, 3, lower_select},
    {SELECT_V2, 3, lower_select_v2},
    {SIGN, 1, lower_unary<kSign>},
    {SIN, 1, lower_unary<kSin>, Elements::kFloat},
    {SQRT, 1, lower_unary<kSqrt>, Elements::kFloat},
    {SQUARE, 1, lower_square},
    {SQUARED_DIFFERENCE, 2, lower_squared_difference},
    {SUB, 2, lower_arithmetic<kSub, schema::SubOptions>},
    {TANH, 1, lower_unary<kTanh>, Elements::kFloat},
};

}  // namespace

Lowerings elementwise_lowerings() { return kLowerings; }

}  // namespace tercel::formats::tflite
