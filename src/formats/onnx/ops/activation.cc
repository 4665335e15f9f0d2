// Activation functions, and dropout.
#include <cmath>
#include <limits>

#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;
using enum UnaryKind;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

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
  return in_full_precision(c.b, c.float_input(0), [&](ValueId x) {
    const DType dtype = c.b[x].dtype();
    const ValueId above = binary(c.b, kLess, c.b.scalar(dtype, threshold), x);
    const ValueId rest = c.b.add(Select{}, {above, binary_scalar(c.b, kSub, x, bias), c.b.scalar(dtype, 0)});
    return c.b.add(Select{}, {binary_scalar(c.b, kLess, x, -threshold), binary_scalar(c.b, kAdd, x, bias), rest});
  });
}

ValueId lower_elu(Context& c) { return unary(c.b, kElu, c.input(0), c.real("alpha", 1)); }

ValueId lower_celu(Context& c) {
  const double alpha = c.real("alpha", 1);
  if (!(alpha > 0)) unsupported("an alpha that is not positive");
  return in_full_precision(
      c.b, c.input(0), [&](ValueId x) { return scaled(c.b, unary(c.b, kElu, scaled(c.b, x, 1 / alpha), 1), alpha); });
}

ValueId lower_selu(Context& c) {
  return in_full_precision(c.b, c.input(0), [&](ValueId x) {
    return scaled(c.b, unary(c.b, kElu, x, c.real("alpha", 1.6732632F)), c.real("gamma", 1.050701F));
  });
}

ValueId lower_gelu(Context& c) {
  return unary(c.b, c.choice<UnaryKind>("approximate", {{"none", kGelu}, {"tanh", kGeluTanh}}), c.input(0));
}

ValueId lower_hard_sigmoid(Context& c) {
  return unary(c.b, kHardSigmoid, c.input(0), c.real("alpha", 0.2F), c.real("beta", 0.5F));
}

ValueId lower_swish(Context& c) {
  const double alpha = c.real("alpha", 1);
  if (alpha == 1) return unary(c.b, kSilu, c.input(0));
  return in_full_precision(
      c.b, c.input(0), [&](ValueId x) { return binary(c.b, kMul, x, unary(c.b, kSigmoid, scaled(c.b, x, alpha))); });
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

constexpr Lowering kLowerings[] = {
    {"Celu", lower_celu},
    {"Clip", lower_clip},
    {"Elu", lower_elu},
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
    {"Swish", lower_swish},
    {"Tanh", lower_plain<kTanh>},
    {"ThresholdedRelu", lower_thresholded_relu},
};

}  // namespace

Lowerings activation_lowerings() { return kLowerings; }

}  // namespace tercel::formats::onnx
