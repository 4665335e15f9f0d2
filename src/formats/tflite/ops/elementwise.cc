// Arithmetic, activations, comparisons and casts.
#include <limits>

#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/complex.h"
#include "formats/tflite/ops/quantized.h"
#include "ir/ops/bitcast.h"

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

ValueId compared_input(Context& c, size_t index) {
  return c.is_quantized(0) ? quantized::comparable_input(c, index) : c.input(index);
}

template <BinaryKind kKind, size_t kLeft = 0>
ValueId lower_comparison(Context& c) {
  return c.b.add(Binary{kKind}, {compared_input(c, kLeft), compared_input(c, 1 - kLeft)});
}

template <BinaryKind kKind, class Options>
ValueId lower_arithmetic(Context& c) {
  return c.activate(c.options<Options>(), lower_binary<kKind>(c));
}

ValueId lower_mul(Context& c) {
  if (c.output_dtype() != DType::kComplex64) return lower_arithmetic<kMul, schema::MulOptions>(c);
  const ValueId x = c.input(0);
  return c.activate(c.options<schema::MulOptions>(), complex_product(c.b, x, c.input(1)));
}

template <schema::Activation kActivation>
ValueId lower_activation(Context& c) {
  return c.activate(kActivation, c.input(0));
}

ValueId lower_relu_0_to_1(Context& c) { return unary(c.b, kClamp, c.input(0), 0, 1); }

template <int kLow, int kHigh>
ValueId lower_quantized_clamp(Context& c) {
  return quantized::clamp(c, kLow, kHigh);
}

ValueId lower_quantized_relu(Context& c) { return quantized::clamp(c, 0, std::numeric_limits<float>::infinity()); }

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

ValueId lower_not_equal(Context& c) { return unary(c.b, kNot, lower_comparison<kEqual>(c)); }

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
ValueId lower_cast(Context& c) { return cast_any(c.b, c.input(0), c.output_dtype()); }

ValueId lower_bitcast(Context& c) { return c.b.add(Bitcast{c.output_dtype()}, {c.input(0)}); }

// A shift is kept between 0 and one less than the width.
ValueId lower_right_shift(Context& c) {
  const ValueId x = c.input(0);
  const auto widest = static_cast<double>(8 * size_of(c.b[x].dtype()) - 1);
  return binary(c.b, kShiftRight, x, unary(c.b, kClamp, c.input(1), 0, widest));
}

constexpr Lowering kElementwiseLowerings[] = {
    {ABS, 1, lower_unary<kAbs>, Elements::kAny, {}, quantized::abs},
    {ADD, 2, lower_arithmetic<kAdd, schema::AddOptions>, Elements::kAny, {}, quantized::add},
    {ADD_N, Lowering::kAnyNumber, lower_add_n},
    {ATAN2, 2, lower_binary<kAtan2>, Elements::kFloat},
    {BITCAST, 1, lower_bitcast, Elements::kStored},
    {BITWISE_XOR, 2, lower_binary<kXor>, Elements::kStored},
    {CAST, 1, lower_cast, Elements::kStored},
    {CEIL, 1, lower_unary<kCeil>, Elements::kFloat},
    {COS, 1, lower_unary<kCos>, Elements::kFloat},
    {DEQUANTIZE, 1, quantized::dequantize, Elements::kAny, {}, quantized::dequantize},
    {DIV, 2, lower_arithmetic<kDiv, schema::DivOptions>, Elements::kAny, {}, quantized::div},
    {ELU, 1, lower_elu, Elements::kFloat, {}, quantized::elu},
    {EQUAL, 2, lower_comparison<kEqual>, Elements::kAny, {}, lower_comparison<kEqual>},
    {EXP, 1, lower_unary<kExp>, Elements::kFloat, {}, quantized::exp},
    {FAKE_QUANT, 1, quantized::fake_quant, Elements::kFloat},
    {FLOOR, 1, lower_unary<kFloor>, Elements::kFloat},
    {FLOOR_DIV, 2, lower_binary<kFloorDiv>, Elements::kStored},
    {FLOOR_MOD, 2, lower_binary<kFloorMod>, Elements::kStored},
    {GELU, 1, lower_gelu, Elements::kFloat, {}, quantized::gelu},
    {GREATER, 2, lower_comparison<kLess, 1>, Elements::kAny, {}, lower_comparison<kLess, 1>},
    {GREATER_EQUAL, 2, lower_comparison<kLessEqual, 1>, Elements::kAny, {}, lower_comparison<kLessEqual, 1>},
    {HARD_SWISH, 1, lower_unary<kHardSwish>, Elements::kFloat, {}, quantized::hard_swish},
    {LEAKY_RELU, 1, lower_leaky_relu, Elements::kFloat, {}, quantized::leaky_relu},
    {LESS, 2, lower_comparison<kLess>, Elements::kAny, {}, lower_comparison<kLess>},
    {LESS_EQUAL, 2, lower_comparison<kLessEqual>, Elements::kAny, {}, lower_comparison<kLessEqual>},
    {LOG, 1, lower_unary<kLog>, Elements::kFloat, {}, quantized::log},
    {LOGICAL_AND, 2, lower_binary<kAnd>},
    {LOGICAL_NOT, 1, lower_unary<kNot>},
    {LOGICAL_OR, 2, lower_binary<kOr>},
    {LOGISTIC, 1, lower_unary<kSigmoid>, Elements::kFloat, {}, quantized::logistic},
    {MAXIMUM, 2, lower_binary<kMax>, Elements::kStored},
    {MINIMUM, 2, lower_binary<kMin>, Elements::kStored},
    {MUL, 2, lower_mul, Elements::kAny, {}, quantized::mul},
    {NEG, 1, lower_unary<kNeg>},
    {NOT_EQUAL, 2, lower_not_equal, Elements::kAny, {}, lower_not_equal},
    {POW, 2, lower_binary<kPow>},
    {PRELU, 2, lower_binary<kPRelu>, Elements::kFloat, {}, quantized::prelu},
    {QUANTIZE, 1, quantized::quantize, Elements::kAny, {}, quantized::quantize},
    {RELU, 1, lower_activation<schema::Activation::RELU>, Elements::kFloat, {}, lower_quantized_relu},
    {RELU6, 1, lower_activation<schema::Activation::RELU6>, Elements::kFloat, {}, lower_quantized_clamp<0, 6>},
    {RELU_0_TO_1, 1, lower_relu_0_to_1, Elements::kFloat, {}, lower_quantized_clamp<0, 1>},
    {RELU_N1_TO_1,
     1,
     lower_activation<schema::Activation::RELU_N1_TO_1>,
     Elements::kFloat,
     {},
     lower_quantized_clamp<-1, 1>},
    {RIGHT_SHIFT, 2, lower_right_shift, Elements::kStored},
    {ROUND, 1, lower_unary<kRound>, Elements::kFloat},
    {RSQRT, 1, lower_unary<kRsqrt>, Elements::kFloat, {}, quantized::rsqrt},
    {SELECT, 3, lower_select, Elements::kStored},
    {SELECT_V2, 3, lower_select_v2, Elements::kStored},
    {SIGN, 1, lower_unary<kSign>},
    {SIN, 1, lower_unary<kSin>, Elements::kFloat},
    {SQRT, 1, lower_unary<kSqrt>, Elements::kFloat},
    {SQUARE, 1, lower_square},
    {SQUARED_DIFFERENCE, 2, lower_squared_difference, Elements::kAny, {}, quantized::squared_difference},
    {SUB, 2, lower_arithmetic<kSub, schema::SubOptions>, Elements::kAny, {}, quantized::sub},
    {TANH, 1, lower_unary<kTanh>, Elements::kFloat, {}, quantized::tanh},
};

}  // namespace

Lowerings elementwise_lowerings() { return kElementwiseLowerings; }

}  // namespace tercel::formats::tflite
