#include "formats/tflite/ops/product.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/common/reals.h"
#include "formats/tflite/ops/hybrid.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;

enum Operand : size_t { kX, kWeights, kBias };
constexpr size_t kWeightsInput = 1;

ValueId add_node(Builder& b, Product product, std::optional<IntegerFactors> integers, const ValueIds& operands) {
  return std::visit(
      [&](auto& op) {
        op.integers = std::move(integers);
        return b.add(op, operands);
      },
      product);
}

void check_types(DType x, DType weights, DType result, const ProductRules& rules) {
  using enum DType;
  const bool known = x == kUInt8  ? weights == kUInt8 && (result == kUInt8 || result == kInt16)
                     : x == kInt8 ? weights == kInt8 && (result == kInt8 || (result == kInt32 && rules.gives_sums))
                                  : x == kInt16 && (weights == kInt8 || weights == kInt16) && result == kInt16;
  if (!known) unsupported(x, " input, ", weights, " weights and ", result, " output");
}

// The bias is added to the sums as it is. TFLite allows it to be off by a fiftieth of the result's step.
void check_bias_scale(const Context& c, size_t index, double sum_scale, double result_scale) {
  if (!c.has_input(index)) return;
  const std::vector<float> scales = c.input_quantization(index).scales;
  if (scales.size() != 1) return;
  require(std::abs(scales[0] - sum_scale) <= 0.02 * result_scale, "the bias has the scale ", scales[0],
          ", but the products have ", sum_scale);
}

ValueId quantized_product(Context& c, const Product& product, const ValueIds& operands, const ProductRules& rules) {
  Builder& b = c.b;
  const DType x_type = b[operands[kX]].dtype();
  check_types(x_type, b[operands[kWeights]].dtype(), c.output_dtype(), rules);
  const Affine x = c.input_affine(rules.x_input);
  const Quantization weights = weight_quantization(c, kWeightsInput, rules.channel_axis);
  const bool legacy = weights.scales.size() == 1 && (x_type == DType::kUInt8 || rules.legacy_int8);
  if (!legacy) expect_symmetric(weights);

  IntegerFactors integers{.x_zero = x.zero, .weight_zeros = {weights.zero_points[0]}};
  if (x_type == DType::kInt16) {
    integers.sums = operands[kBias] != kNoValue ? b[operands[kBias]].dtype() : rules.wide_sums;
    require(integers.sums == DType::kInt32 || integers.sums == DType::kInt64, "expected a bias of int32 or int64");
  }
  const ValueId sums = add_node(b, product, integers, operands);
  if (c.output_dtype() == DType::kInt32) return sums;

  const Affine result = c.output_affine();
  const IntegerRange bounds = c.activation_range(rules.activation);
  Rescale rescale{.multipliers = {}, .output_zero = result.zero, .low = bounds.low, .high = bounds.high};
  if (integers.sums == DType::kInt64) rescale.arithmetic = Rescale::Arithmetic::kFixedShortMantissa;
  for (const float scale : weights.scales) {
    const double sum_scale = legacy ? static_cast<double>(x.scale * scale) : static_cast<double>(x.scale) * scale;
    if (legacy) check_bias_scale(c, rules.bias_input, sum_scale, result.scale);
    rescale.multipliers.push_back(sum_scale / result.scale);
  }
  return b.add(Requantize{c.output_dtype(), std::move(rescale)}, {sums});
}

// An integer bias counts in the units of the sums, whatever scale it is given.
ValueId real_bias(Context& c, ValueId bias, const ProductRules& rules) {
  if (is_float(c.b[bias].dtype())) return bias;
  std::vector<float> units = weight_quantization(c, kWeightsInput, rules.channel_axis).scales;
  for (float& unit : units) unit *= c.input_affine(rules.x_input).scale;
  return to_reals(c.b, bias, {units, std::vector<int32_t>(units.size())});
}

// A convolution quantizes each image on its own, and a matrix product each row.
ValueId hybrid_product(Context& c, const Product& product, ValueIds operands, const ProductRules& rules) {
  Builder& b = c.b;
  const HybridWeights weights =
      hybrid_weights(b, operands[kWeights], weight_quantization(c, kWeightsInput, rules.channel_axis));
  const int first_axis = std::holds_alternative<MatMul>(product) ? b[operands[kX]].rank() - 1 : 1;
  require(b[operands[kX]].rank() >= 2, "expected at least 2 dimensions, got the shape ", b[operands[kX]].dims());
  const DynamicallyQuantized x = quantize_dynamically(b, operands[kX], first_axis, rules.asymmetric);
  const ValueId bias = std::exchange(operands[kBias], kNoValue);
  operands[kX] = x.integers;
  operands[kWeights] = weights.integers;
  const ValueId y = scale_sums(b, add_node(b, product, IntegerFactors{}, operands), x, weights);
  if (bias == kNoValue) return y;
  require(b[bias].dims()[0].may_be(b[y].dims().back()), "expected a bias of shape [", b[y].dims().back(), "], got ",
          b[bias].dims());
  return binary(b, BinaryKind::kAdd, y, bias);
}

}  // namespace

Quantization weight_quantization(const Context& c, size_t index, int channel_axis) {
  Quantization weights = c.input_quantization(index);
  require(!weights.scales.empty(), "the weights have no scale");
  require(weights.scales.size() == 1 || weights.axis == channel_axis, "expected the weights' scales along axis ",
          channel_axis, ", got them along axis ", weights.axis);
  return weights;
}

ValueId add_product(Context& c, const Product& product, ValueIds operands, const ProductRules& rules) {
  if (operands.size() == kBias) operands.push_back(kNoValue);
  if (c.on_reals() && operands[kBias] != kNoValue) operands[kBias] = real_bias(c, operands[kBias], rules);
  if (!c.has_quantized_tensors()) return c.activate(rules.activation, add_node(c.b, product, std::nullopt, operands));
  if (c.b[operands[kX]].dtype() != DType::kFloat32) return quantized_product(c, product, operands, rules);
  return c.activate(rules.activation, hybrid_product(c, product, std::move(operands), rules));
}

}  // namespace tercel::formats::tflite
