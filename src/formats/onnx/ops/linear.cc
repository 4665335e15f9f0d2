// Convolutions and matrix products.
#include <algorithm>
#include <limits>

#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/inputs.h"
#include "formats/onnx/ops/product.h"
#include "formats/onnx/ops/quantization.h"
#include "formats/onnx/ops/window.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;

constexpr int kNoAxis = -1;

// The product of a float convolution, whose weights have the result's channels along `channel_axis`.
Product read_image_product(Context& c, int channel_axis) {
  const ValueId x = c.image_input(0, 1);
  const ValueId weights = read_weights(c, 1);
  return product_of(c, x, weights, c.optional_input(2), channel_axis);
}

ValueId convolve(Context& c, Product product) {
  product.x.values = to_channels_last(c.b, product.x.values);
  product.weights.values = to_channels_last(c.b, product.weights.values);
  const Conv conv{read_window(c, c.b[product.x.values].rank() - 2), c.integer("group", 1)};
  return to_channels_first(c.b, add_product(c, conv, product));
}

ValueId lower_conv(Context& c) { return convolve(c, read_image_product(c, 0)); }

// The fourth input is added before the activation.
ValueId lower_fused_conv(Context& c) {
  using enum UnaryKind;
  ValueId y = lower_conv(c);
  if (c.has_input(3)) {
    check_broadcasts_to(c.b[c.input(3)], c.b[y]);
    y = binary(c.b, kAdd, y, c.input(3));
  }
  auto parameters = c.attribute<std::vector<float>>("activation_params", {});
  if (c.attribute<std::string_view>("activation", "").empty()) return y;
  using Activation = std::pair<Unary, size_t>;  // With the number of its parameters.
  auto [activation, count] =
      c.choice<Activation>("activation", {{"Relu", {{kClamp, 0, std::numeric_limits<double>::infinity()}, 0}},
                                          {"Tanh", {{kTanh}, 0}},
                                          {"Sigmoid", {{kSigmoid}, 0}},
                                          {"HardSwish", {{kHardSwish}, 0}},
                                          {"LeakyRelu", {{kLeakyRelu}, 1}},
                                          {"Clip", {{kClamp}, 2}},
                                          {"HardSigmoid", {{kHardSigmoid}, 2}}});
  require(count == 0 || parameters.size() == count, "expected ", count, " activation_params, got ", parameters.size());
  if (count > 0) activation.alpha = parameters[0];
  if (count > 1) activation.beta = parameters[1];
  return c.b.add(activation, {y});
}

// A depthwise convolution that starts from the end of the last one's input, and hands on the end of its own.
ValueIds lower_causal_conv_with_state(Context& c) {
  const Term x = ranked_float_input(c, 0, 3);
  const Term weights = ranked_input(c, 1, 3);
  const Dims& dims = weights.value().dims();
  const Dim channels = better_known(dims[0], x.value().dims()[1]);
  if (!channels.is_number()) unsupported("an open number of channels");
  require(dims[1].may_be(1), "expected depthwise weights, got the shape ", dims);
  const int64_t dilation = positive_attribute(c, "dilation", 1);
  const Term history = (weights.size(2) - 1.0) * count_of(c.b, dilation);
  const ValueIds state_shape{x.sizes(0, 2), history};
  const Term past = c.has_input(3) ? expect_shape(x.with(c.input(3)), state_shape, "past_state")
                                   : x.constant(0).broadcast(state_shape);
  const Term joined = x.with(concat(c.b, {past, x}, 2));
  const ValueId present = c.b.add(Slice{}, {joined, x.size(2), joined.size(2), c.b.integers({2})});

  // One result too many, so that the window fits even if x is empty.
  const Conv conv{{.dilations = {dilation}, .pads_after = {1}}, channels.number()};
  const ValueId bias = c.has_input(2) ? ValueId{x.with(c.input(2)).widened()} : kNoValue;
  Term y = x.with(c.b.add(conv, {joined.widened().channels_last(), weights.widened().channels_last(), bias}));
  if (c.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) y = y.apply(UnaryKind::kSilu);
  return {y.slice(1, 0, -1).channels_first().to(x.dtype()), present};
}

// `y` is what the operator gives for `product`.
ValueId declared(Builder& b, ValueId y, const Product& product) {
  if (product.result.scale != kNoValue) declare_quantization(b, {y, product.result.scale, product.result.zero});
  return y;
}

ValueId convolve_integers(Context& c, const Product& product, size_t weights_index) {
  c.image_input(0, 1);
  check_count(c.b, product.x, 1);
  check_count(c.b, product.weights, c.b[read_weights(c, weights_index)].dims()[0]);
  return declared(c.b, convolve(c, product), product);
}

ValueId lower_conv_integer(Context& c) {
  return convolve_integers(c, {quantized_input(c, 0, kNoInput, 2), quantized_input(c, 1, kNoInput, 3)}, 1);
}

ValueId lower_qlinear_conv(Context& c) {
  return convolve_integers(
      c, {quantized_input(c, 0), quantized_input(c, 3), c.optional_input(8), result_parameters(c, 6, DType::kUInt8)},
      3);
}

ValueId lower_conv_transpose(Context& c) {
  const int spatial_rank = c.b[c.image_input(0, 1)].rank() - 2;
  ConvTranspose conv{read_window(c, spatial_rank), c.integer("group", 1),
                     Shape(c.attribute<Integers>("output_padding", {}))};
  // With several groups, no axis of the weights has all of the result's channels.
  Product product = read_image_product(c, conv.groups == 1 ? 1 : kNoAxis);
  product.x.values = to_channels_last(c.b, product.x.values);
  product.weights.values = transposed_filters(c.b, product.weights.values, conv.groups);

  ValueId size = kNoValue;
  if (const auto wanted = c.attribute<Integers>("output_shape", {}); !wanted.empty()) {
    // It replaces the pads. Some exporters put the batch and the channels in front.
    size = c.b.integers(std::span(wanted).subspan(std::ssize(wanted) == spatial_rank + 2 ? 2 : 0));
    if (conv.window.padding == Padding::kExplicit) conv.window.padding = Padding::kSameLower;
    conv.window.pads_before = conv.window.pads_after = {};
  }
  return to_channels_first(c.b, add_product(c, conv, product, size));
}

// As in NumPy, a vector is a row on the left and a column on the right, and the result loses that axis.
ValueId multiply(Context& c, const MatMul& matmul, Product product) {
  Builder& b = c.b;
  ValueId& left = product.x.values;
  ValueId& right = product.weights.values;
  Shape added;
  if (b[left].rank() == 1) {
    left = unsqueeze(b, left, Shape{0});
    added.push_back(-2);
  }
  if (b[right].rank() == 1) {
    right = unsqueeze(b, right, Shape{1});
    added.push_back(-1);
  }
  return squeeze(b, add_product(c, matmul, product), added);
}

ValueId multiply(Context& c, const MatMul& matmul, ValueId left, ValueId right, ValueId bias = kNoValue) {
  const int rank = c.b[right].rank();
  return multiply(c, matmul,
                  product_of(c, left, right, bias, rank < 2 ? kNoAxis : rank - (matmul.transpose_b ? 2 : 1)));
}

// The left factor may have parameters for each row, and the right one for each column.
ValueId multiply_integers(Context& c, const MatMul& matmul, Product product) {
  Builder& b = c.b;
  const Dims& left = b[product.x.values].dims();
  const Dims& right = b[product.weights.values].dims();
  check_count(b, product.weights, right.size() < 2 ? 1 : right.end()[matmul.transpose_b ? -2 : -1],
              static_cast<int>(right.size()));
  const auto is_list = [&](ValueId id) { return id != kNoValue && b[id].rank() == 1; };
  if (is_list(product.x.scale) || is_list(product.x.zero))
    check_count(b, product.x, left.size() < 2 ? 1 : left.end()[-2]);
  for (ValueId* parameter : {&product.x.scale, &product.x.zero}) {
    if (is_list(*parameter)) *parameter = reshape(b, *parameter, {-1, 1});
  }
  check_count(b, product.x, 1, static_cast<int>(left.size()));
  return declared(b, multiply(c, matmul, product), product);
}

ValueId lower_matmul_integer(Context& c) {
  return multiply_integers(c, {}, {quantized_input(c, 0, kNoInput, 2), quantized_input(c, 1, kNoInput, 3)});
}

ValueId lower_qlinear_matmul(Context& c) {
  return multiply_integers(
      c, {}, {quantized_input(c, 0), quantized_input(c, 3), kNoValue, result_parameters(c, 6, DType::kUInt8)});
}

ValueId optional_float_bias(Context& c, size_t index) {
  return c.has_input(index) ? cast(c.b, c.float_input(index), DType::kFloat32) : kNoValue;
}

ValueId lower_matmul_integer_to_float(Context& c) {
  const ValueId y =
      multiply_integers(c, {}, {quantized_input(c, 0, 2, 4), quantized_input(c, 1, 3, 5), optional_float_bias(c, 6)});
  return cast(c.b, y, c.b[c.input(2)].dtype());
}

ValueId lower_dynamic_quantize_matmul(Context& c) {
  return multiply_integers(
      c, {}, {quantize_dynamically(c.b, c.float_input(0)), quantized_input(c, 1), optional_float_bias(c, 4)});
}

ValueId lower_matmul(Context& c) {
  const ValueId left = c.input(0);
  return multiply(c, MatMul{}, left, c.input(1));
}

// With transBatch, a factor's first axis has its rows, and the batch axes come after it.
ValueId lower_fused_matmul(Context& c) {
  const auto factor = [&](size_t index, std::string_view batch_flag) {
    const ValueId x = c.float_input(index);
    if (!c.flag(batch_flag)) return x;
    require(c.b[x].rank() >= 3, batch_flag, " needs a batch, got the shape ", c.b[x].dims());
    Shape order = identity_permutation(c.b[x].rank());
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    return transpose(c.b, x, order);
  };
  ValueId left = factor(0, "transBatchA");
  if (c.flag("transA") && c.b[left].rank() > 1) left = swap_last_axes(c.b, left);
  const ValueId right = factor(1, "transBatchB");
  const MatMul matmul{.transpose_b = c.flag("transB") && c.b[right].rank() > 1};
  return scaled(c.b, multiply(c, matmul, left, right), c.real("alpha", 1));
}

// Every row meets every group, and the chosen products are picked. That is more arithmetic than to pick the weights
// first, but those would be copied for each row.
ValueId lower_grouped_matmul(Context& c) {
  const Term x = ranked_float_input(c, 0, 2);
  const Term weights = ranked_input(c, 1, 3).widened();
  const Term indices = ranked_input(c, 2, 2);
  Term y = x.with(c.b.add(MatMul{.transpose_b = c.flag("transB")}, {x.widened(), weights})).transpose({1, 0, 2});
  if (c.has_input(3)) y = y + expect_shape(x.with(c.input(3)).widened(), {y.sizes(1, 3)}, "the bias");
  return y.gather(not_negative(indices, "a group index"), 1, 1).to(x.dtype());
}

ValueId matrix_input(Context& c, size_t index) {
  const ValueId x = c.input(index);
  require(c.b[x].rank() == 2, "expected input ", index, " to be a matrix, got the shape ", c.b[x].dims());
  return x;
}

ValueId lower_gemm(Context& c) {
  ValueId left = c.opset < 29 ? matrix_input(c, 0) : c.input(0);
  if (c.flag("transA") && c.b[left].rank() > 1) left = swap_last_axes(c.b, left);
  const ValueId right = matrix_input(c, 1);
  const ValueId addend = c.optional_input(2);
  const MatMul matmul{.transpose_b = c.flag("transB")};
  const float alpha = c.real("alpha", 1);
  const float beta = c.real("beta", 1);
  if (!is_float(c.b[left].dtype()) && (alpha != 1 || beta != 1)) unsupported("integers and an alpha or beta");
  const auto product = [&] { return scaled(c.b, multiply(c, matmul, left, right), alpha); };
  if (addend == kNoValue || beta == 0) return product();

  const Dim& columns = c.b[right].dims()[matmul.transpose_b ? 0 : 1];
  if (alpha == 1 && same_dims(c.b[addend].dims(), {columns})) {
    return multiply(c, matmul, left, right, scaled(c.b, addend, beta));
  }
  const ValueId y = product();
  check_broadcasts_to(c.b[addend], c.b[y]);
  return binary(c.b, kAdd, y, scaled(c.b, addend, beta));
}

// Without a scale for it, the result is float.
ValueId lower_quantized_gemm(Context& c) {
  matrix_input(c, 0);
  matrix_input(c, 3);
  Product product{quantized_input(c, 0), quantized_input(c, 3), c.optional_input(6)};
  if (c.has_input(7)) product.result = result_parameters(c, 7, c.b[product.x.values].dtype());
  if (c.flag("transA")) product.x.values = swap_last_axes(c.b, product.x.values);
  product.x.scale = scaled(c.b, product.x.scale, c.real("alpha", 1));
  if (product.bias != kNoValue && same_dims(c.b[product.bias].dims(), {1}))
    product.bias = reshape(c.b, product.bias, {});
  return multiply_integers(c, {.transpose_b = c.flag("transB")}, product);
}

constexpr Lowering kLinearLowerings[] = {
    {"CausalConvWithState", lower_causal_conv_with_state},
    {"Conv", lower_conv},
    {"ConvInteger", lower_conv_integer},
    {"ConvTranspose", lower_conv_transpose},
    {"Gemm", lower_gemm},
    {"GroupedMatMul", lower_grouped_matmul},
    {"MatMul", lower_matmul},
    {"MatMulInteger", lower_matmul_integer},
    {"QLinearConv", lower_qlinear_conv},
    {"QLinearMatMul", lower_qlinear_matmul},
    {"DynamicQuantizeMatMul", lower_dynamic_quantize_matmul, 1, kMicrosoftDomain},
    {"FusedConv", lower_fused_conv, 1, kMicrosoftDomain},
    {"FusedMatMul", lower_fused_matmul, 1, kMicrosoftDomain},
    {"MatMulIntegerToFloat", lower_matmul_integer_to_float, 1, kMicrosoftDomain},
    {"QGemm", lower_quantized_gemm, 1, kMicrosoftDomain},
};

}  // namespace

Lowerings linear_lowerings() { return kLinearLowerings; }

}  // namespace tercel::formats::onnx
