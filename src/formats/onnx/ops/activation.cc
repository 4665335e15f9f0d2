// Activation functions, and dropout.
#include <cmath>

#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/inputs.h"
#include "formats/onnx/ops/quantization.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;
using enum UnaryKind;

template <UnaryKind kKind>
ValueId lower_plain(Context& c) {
  return unary(c.b, kKind, c.input(0));
}

ValueId lower_relu(Context& c) { return unary(c.b, kClamp, c.input(0), 0, kInfinity); }

ValueId lower_clip(Context& c) {
  ValueId x = c.input(0);
  if (c.opset < 11) return unary(c.b, kClamp, x, c.real("min", -kInfinity), c.real("max", kInfinity));

  const auto bound = [&](size_t index) {
    if (!c.has_input(index)) return kNoValue;
    const ValueId value = c.input(index);
    require(c.b[value].dtype() == c.b[x].dtype(), "expected a bound of type ", c.b[x].dtype(), ", got ",
            c.b[value].type);
    return c.b[value].rank() == 0 ? value : reshape(c.b, value, {});
  };
  const ValueId low = bound(1);
  const ValueId high = bound(2);
  const double least = low == kNoValue ? -kInfinity : c.b[low].scalar().value_or(NAN);
  const double greatest = high == kNoValue ? kInfinity : c.b[high].scalar().value_or(NAN);
  // A clamp has its bounds as doubles, which don't hold every integer.
  if (is_float(c.b[x].dtype()) && least <= greatest) return unary(c.b, kClamp, x, least, greatest);
  if (low != kNoValue) x = binary(c.b, kMax, x, low);
  return high != kNoValue ? binary(c.b, kMin, x, high) : x;
}

ValueId lower_leaky_relu(Context& c) { return unary(c.b, kLeakyRelu, c.input(0), c.real("alpha", 0.01F)); }

ValueId lower_prelu(Context& c) {
  const ValueId x = c.input(0);
  const ValueId slope = c.input(1);
  check_broadcasts_to(c.b[slope], c.b[x]);
  return binary(c.b, kPRelu, x, slope);
}

ValueId lower_thresholded_relu(Context& c) {
  const ValueId x = c.input(0);
  const DType dtype = c.b[x].dtype();
  const ValueId above = binary(c.b, kLess, c.b.scalar(dtype, c.real("alpha", 1)), x);
  return c.b.add(Select{}, {above, x, c.b.scalar(dtype, 0)});
}

ValueId lower_shrink(Context& c) {
  const double bias = c.real("bias", 0);
  const double threshold = c.real("lambd", 0.5F);
  const Term input(c.b, c.input(0));
  const Term x = is_float(input.dtype()) ? input.widened() : input.to(DType::kFloat64);
  const Term is_above = x.constant(threshold) < x;
  const Term is_below = x < -threshold;
  const Term rest = where(is_above, x - bias, 0);
  return where(is_below, x + bias, rest).to(input.dtype());
}

ValueId lower_elu(Context& c) { return unary(c.b, kElu, c.input(0), c.real("alpha", 1)); }

ValueId lower_celu(Context& c) {
  const double alpha = c.real("alpha", 1);
  require(alpha != 0, "the alpha is 0");
  return in_full_precision(c.b, c.float_input(0), [&](ValueId id) -> ValueId {
    if (alpha > 0) return scaled(c.b, unary(c.b, kElu, scaled(c.b, id, 1 / alpha), 1), alpha);
    const Term x(c.b, id);
    const Term is_negative = x < 0.0;
    return where(is_negative, ((x / alpha).apply(kExp) - 1.0) * alpha, x);
  });
}

ValueId lower_selu(Context& c) {
  return in_full_precision(c.b, c.input(0), [&](ValueId x) {
    return scaled(c.b, unary(c.b, kElu, x, c.real("alpha", 1.6732632F)), c.real("gamma", 1.050701F));
  });
}

ValueId gelu(Context& c, ValueId x) {
  return unary(c.b, c.choice<UnaryKind>("approximate", {{"none", kGelu}, {"tanh", kGeluTanh}}), x);
}

ValueId lower_gelu(Context& c) { return gelu(c, c.input(0)); }

template <UnaryKind kKind>
ValueId lower_biased(Context& c) {
  return in_full_precision(c.b, c.float_input(0), [&](ValueId id) {
    const Term x(c.b, id);
    if (!c.has_input(1)) return x.apply(kKind);
    const Term bias = ranked_float_input(c, 1, 1).to(x.dtype());
    check_broadcasts_to(bias.value(), x.value());
    return (x + bias).apply(kKind);
  });
}

ValueId lower_hard_sigmoid(Context& c) {
  return unary(c.b, kHardSigmoid, c.input(0), c.real("alpha", 0.2F), c.real("beta", 0.5F));
}

ValueId swish(Context& c, ValueId input) {
  const double alpha = c.real("alpha", 1);
  if (alpha == 1) return unary(c.b, kSilu, input);
  return in_full_precision(
      c.b, input, [&](ValueId x) { return binary(c.b, kMul, x, unary(c.b, kSigmoid, scaled(c.b, x, alpha))); });
}

ValueId lower_swish(Context& c) { return swish(c, c.input(0)); }

template <ValueId (*kGate)(Context&, ValueId)>
ValueId lower_gated(Context& c) {
  return in_full_precision(c.b, c.float_input(0), [&](ValueId id) {
    const Term gate(c.b, kGate(c, id));
    const Term values = gate.with(c.float_input(1)).to(gate.dtype());
    return gate * expect_shape(values, {gate.shape()}, "the second input");
  });
}

ValueId lower_affine(Context& c) {
  return in_full_precision(c.b, c.float_input(0), [&](ValueId x) {
    return binary_scalar(c.b, kAdd, scaled(c.b, x, c.real("alpha", 1)), c.real("beta", 0));
  });
}

ValueId lower_mish(Context& c) {
  return in_full_precision(
      c.b, c.input(0), [&](ValueId x) { return binary(c.b, kMul, x, unary(c.b, kTanh, unary(c.b, kSoftplus, x))); });
}

ValueId lower_softsign(Context& c) {
  return in_full_precision(c.b, c.float_input(0), [&](ValueId x) {
    return binary(c.b, kDiv, x, binary_scalar(c.b, kAdd, unary(c.b, kAbs, x), 1));
  });
}

constexpr Lowering kActivationLowerings[] = {
    {"Affine", lower_affine},
    {"Celu", lower_celu},
    {"Clip", lower_clip},
    {"Elu", lower_elu},
    {"GeGLU", lower_gated<gelu>},
    {"Gelu", lower_gelu},
    {"HardSigmoid", lower_hard_sigmoid},
    {"HardSwish", lower_plain<kHardSwish>},
    {"LeakyRelu", lower_leaky_relu},
    {"Mish", lower_mish},
    {"PRelu", lower_prelu, 7},
    {"Relu", lower_relu},
    {"Selu", lower_selu, 6},
    {"Shrink", lower_shrink},
    {"Sigmoid", lower_plain<kSigmoid>},
    {"Softplus", lower_plain<kSoftplus>},
    {"Softsign", lower_softsign},
    {"SwiGLU", lower_gated<swish>},
    {"Swish", lower_swish},
    {"Tanh", lower_plain<kTanh>},
    {"ThresholdedRelu", lower_thresholded_relu},
    {"BiasGelu", lower_biased<kGelu>, 1, kMicrosoftDomain},
    {"FastGelu", lower_biased<kGeluTanh>, 1, kMicrosoftDomain},
    {"Gelu", lower_plain<kGelu>, 1, kMicrosoftDomain},
};

}  // namespace

Lowerings activation_lowerings() { return kActivationLowerings; }

}  // namespace tercel::formats::onnx
