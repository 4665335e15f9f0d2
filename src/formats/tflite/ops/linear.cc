// Convolutions and matrix products.
#include <algorithm>
#include <cstring>
#include <functional>

#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/padding.h"
#include "formats/tflite/ops/product.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;
using enum BinaryKind;

template <class Options>
Window window_2d(const Options& options) {
  return {.strides = {options.stride_h(), options.stride_w()},
          .dilations = {options.dilation_h_factor(), options.dilation_w_factor()},
          .padding = to_padding(options.padding())};
}

Window window_3d(const schema::Conv3DOptions& options) {
  return {.strides = {options.stride_d(), options.stride_h(), options.stride_w()},
          .dilations = {options.dilation_d_factor(), options.dilation_h_factor(), options.dilation_w_factor()},
          .padding = to_padding(options.padding())};
}

// TFLite takes a bias of any shape that has the right number of elements.
ValueId bias_input(Context& c, size_t index) {
  const ValueId bias = c.optional_input(index);
  return bias == kNoValue || c.b[bias].rank() == 1 ? bias : reshape(c.b, bias, {-1});
}

// The number of groups follows from these. Where the graph leaves them open, the declared shape is taken on trust: if
// it is wrong, the convolution's own check fails.
int64_t channels_of_input(Context& c, size_t index) {
  const Dim channels = c.b[c.input_of_rank(index, 4)].dims().back();
  if (channels.is_number()) return channels.number();
  const auto& declared = items(c.input_tensor(index).shape());
  if (declared.size() != 4 || declared[3] < 1) unsupported("an open number of channels");
  return declared[3];
}

template <class Options>
ProductRules rules_of(const Options& options) {
  return {.activation = options.fused_activation_function(),
          .wide_sums = options.quantized_bias_type() == schema::TensorType::INT32 ? DType::kInt32 : DType::kInt64};
}

ValueId lower_conv_2d(Context& c) {
  const auto& options = c.options<schema::Conv2DOptions>();
  const int64_t channels = channels_of_input(c, 0);
  const int64_t groups = std::max<int64_t>(channels / std::max<int64_t>(channels_of_input(c, 1), 1), 1);
  ProductRules rules = rules_of(options);
  const std::vector<float> scales = c.input_quantization(1).scales;
  rules.asymmetric = groups > 1 || std::ranges::adjacent_find(scales, std::not_equal_to()) != scales.end();
  return add_product(c, Conv{window_2d(options), groups}, {c.input(0), c.input(1), bias_input(c, 2)}, rules);
}

// The weights are [1, height, width, O]. As in TFLite, the shapes give the depth multiplier: the option may be wrong.
ValueId lower_depthwise_conv_2d(Context& c) {
  const auto& options = c.options<schema::DepthwiseConv2DOptions>();
  const Conv conv{window_2d(options), channels_of_input(c, 0)};
  const ValueId weights = transpose(c.b, c.input_of_rank(1, 4), {3, 1, 2, 0});
  return add_product(c, conv, {c.input(0), weights, bias_input(c, 2)},
                     {.channel_axis = 3, .activation = options.fused_activation_function(), .asymmetric = true});
}

// The weights are [depth, height, width, C, O].
ValueId lower_conv_3d(Context& c) {
  const auto& options = c.options<schema::Conv3DOptions>();
  const ValueId weights = transpose(c.b, c.input_of_rank(1, 5), {4, 0, 1, 2, 3});
  return c.activate(options, c.b.add(Conv{window_3d(options)}, {c.input(0), weights, bias_input(c, 2)}));
}

// TFLite works out "same" padding from the result's size alone, and the IR from the input's too. They agree if the
// input has the size that the forward convolution would give. Otherwise the padding is spelled out or, if it can't be
// known yet, a reshape insists on that size, as TensorFlow does.
void match_same_padding(Builder& b, Window& window, ValueId& x, ValueId weights, ValueId size) {
  const int rank = b[x].rank();
  const Dims sizes = b[size].elements();
  window.check(rank - 2);
  if (!all_numbers(sizes) || !b[weights].type.is_static()) {
    const ValueId last = binary_scalar(b, kSub, size, 1);
    const ValueId steps = binary_scalar(b, kAdd, binary(b, kFloorDiv, last, b.integers(window.strides)), 1);
    x = reshape_to(b, x, {sizes_of(b, x, 0, 1), steps, sizes_of(b, x, rank - 1, rank)});
    return;
  }
  check_type({.dims = sizes});
  Shape pads;
  bool agree = true;
  for (int axis = 0; axis < rank - 2; ++axis) {
    const WindowAxis forward = window.resolve(axis, sizes[axis].number(), b[weights].dims()[axis + 1].number());
    pads.push_back(forward.pad_before);
    agree = agree && b[x].dims()[axis + 1].is(forward.output);
  }
  if (agree) return;
  window.padding = Padding::kExplicit;
  window.pads_before = pads;
}

// The inputs are the result's shape, the weights, x and the bias.
ValueId transposed_conv(Context& c, Window window, ValueId weights, ProductRules rules) {
  const int rank = c.b[weights].rank();
  ValueId x = c.input_of_rank(2, rank);
  const ValueId shape = c.list_input(0);
  const Dims dims = c.b[shape].elements();
  require(std::ssize(dims) == rank && dims.back().may_be(c.b[weights].dims()[0]), "weights of shape ",
          c.b[weights].dims(), " can't give a result of shape ", dims);
  require(dims[0].may_be(c.b[x].dims()[0]), "a batch of ", c.b[x].dims()[0], " can't give a result of shape ", dims);
  const ValueId size = slice(c.b, shape, 0, 1, rank - 1);
  if (window.padding != Padding::kExplicit) match_same_padding(c.b, window, x, weights, size);
  rules.x_input = 2;
  rules.bias_input = 3;
  rules.asymmetric = true;
  return add_product(c, ConvTranspose{window}, {x, weights, bias_input(c, 3), size}, rules);
}

ValueId lower_transpose_conv(Context& c) {
  const auto& options = c.options<schema::TransposeConvOptions>();
  const Window window{.strides = {options.stride_h(), options.stride_w()}, .padding = to_padding(options.padding())};
  return transposed_conv(c, window, c.input_of_rank(1, 4), rules_of(options));
}

// The weights are [depth, height, width, O, C].
ValueId lower_conv_3d_transpose(Context& c) {
  const auto& options = c.options<schema::Conv3DOptions>();
  const ValueId weights = transpose(c.b, c.input_of_rank(1, 5), {3, 0, 1, 2, 4});
  return transposed_conv(c, window_3d(options), weights, {.activation = options.fused_activation_function()});
}

// MediaPipe's operator on (x, weights, bias). Its options are a C struct that starts with three int32.
ValueId lower_convolution_2d_transpose_bias(Context& c) {
  enum : int32_t { kSame = 1, kValid = 2 };
  struct {
    int32_t padding, stride_w, stride_h;
  } options{};
  const Bytes bytes = c.custom_options();
  require(bytes.data.size() >= sizeof(options), "expected ", sizeof(options), " bytes of options, got ",
          bytes.data.size());
  std::memcpy(&options, bytes.data.data(), sizeof(options));
  require(options.padding == kSame || options.padding == kValid, "there is no padding number ", options.padding);

  Builder& b = c.b;
  Window window{.strides = {options.stride_h, options.stride_w}};
  window.check(2);
  ValueIds operands = {c.input_of_rank(0, 4), c.input_of_rank(1, 4), bias_input(c, 2)};
  if (options.padding == kSame) {
    // The size is (input - 1) * stride + min(taps, (input - 1) % stride + 1), which is not always input * stride.
    const ValueId strides = b.integers(window.strides);
    const ValueId last = binary_scalar(b, kSub, sizes_of(b, operands[0], 1, 3), 1);
    const ValueId phase = binary_scalar(b, kAdd, binary(b, kMod, last, strides), 1);
    const ValueId tail = binary(b, kMin, sizes_of(b, operands[1], 1, 3), phase);
    operands.push_back(binary(b, kAdd, binary(b, kMul, last, strides), tail));
    window.padding = Padding::kSameUpper;
  }
  return b.add(ConvTranspose{window}, operands);
}

// Shuffled uint8 weights are stored as tiles of 4 by 16, with the top bit flipped.
ValueId unshuffle(Builder& b, ValueId weights) {
  const Dims& dims = b[weights].dims();
  require(b[weights].dtype() == DType::kUInt8 && all_numbers(dims) && dims[0].number() % 4 == 0 &&
              dims[1].number() % 16 == 0,
          "weights of type ", b[weights].type, " can't be shuffled");
  const ValueId tiles = reshape(b, weights, {dims[0].number() / 4, dims[1].number() / 16, 4, 16});
  return binary_scalar(b, kXor, reshape(b, transpose(b, tiles, {0, 2, 1, 3}), to_shape(dims)), 0x80);
}

// Circle's shuffled float weights have each 16 rows stored column by column.
ValueId unshuffle_rows(Builder& b, ValueId weights) {
  const Dims& dims = b[weights].dims();
  require(b[weights].dtype() == DType::kFloat32 && all_numbers(dims) && dims[0].number() % 16 == 0, "weights of type ",
          b[weights].type, " can't be shuffled");
  return reshape(b, swap_last_axes(b, reshape(b, weights, {dims[0].number() / 16, dims[1].number(), 16})),
                 to_shape(dims));
}

ValueId plain_weights(Builder& b, ValueId weights, schema::WeightsFormat format) {
  switch (format) {
    case schema::WeightsFormat::DEFAULT: return weights;
    case schema::WeightsFormat::SHUFFLED4x16INT8: return unshuffle(b, weights);
    case schema::WeightsFormat::SHUFFLED16x1FLOAT32: return unshuffle_rows(b, weights);
  }
  invalid("there is no weights format number ", static_cast<int>(format));
}

// The weights are [O, K]. Unless its axes are kept, x is any number of rows of K, whatever its shape.
ValueIds lower_fully_connected(Context& c) {
  const auto& options = c.options<schema::FullyConnectedOptions>();
  const bool shuffled = options.weights_format() == schema::WeightsFormat::SHUFFLED4x16INT8;
  Builder& b = c.b;
  ValueId x = c.input(0);
  const ValueId weights = plain_weights(b, c.input_of_rank(1, 2), options.weights_format());
  const int rank = b[x].rank();
  const bool has_rows = options.keep_num_dims() ? rank >= 2 : rank == 2 && b[x].dims()[1].is(b[weights].dims()[1]);
  if (!has_rows) x = reshape_to(b, x, {b.integers({-1}), sizes_of(b, weights, 1, 2)});

  ProductRules rules = rules_of(options);
  rules.legacy_int8 = true;
  rules.asymmetric = options.asymmetric_quantize_inputs();
  ValueId y = add_product(c, MatMul{.transpose_b = true}, {x, weights, bias_input(c, 2)}, rules);
  if (options.keep_num_dims() && !has_rows) y = squeeze(b, y, Shape{0});
  // The second output is scratch space of x's size.
  return shuffled ? ValueIds{y, x} : ValueIds{y};
}

ValueId lower_batch_matmul(Context& c) {
  const auto& options = c.options<schema::BatchMatMulOptions>();
  const ValueId x = options.adj_x() ? swap_last_axes(c.b, c.input(0)) : c.input(0);
  const ProductRules rules{.channel_axis = c.b[c.input(1)].rank() - (options.adj_y() ? 2 : 1),
                           .legacy_int8 = true,
                           .gives_sums = true,
                           .asymmetric = options.asymmetric_quantize_inputs()};
  return add_product(c, MatMul{.transpose_b = options.adj_y()}, {x, c.input(1)}, rules);
}

constexpr Lowering kLinearLowerings[] = {
    {BATCH_MATMUL, 2, lower_batch_matmul, Elements::kFloat, {}, lower_batch_matmul},
    {CONV_2D, 3, lower_conv_2d, Elements::kFloat, {}, lower_conv_2d},
    {CONV_3D, 3, lower_conv_3d, Elements::kFloat},
    {CONV_3D_TRANSPOSE, 4, lower_conv_3d_transpose, Elements::kFloat},
    {CUSTOM, 3, lower_convolution_2d_transpose_bias, Elements::kFloat, "Convolution2DTransposeBias"},
    {DEPTHWISE_CONV_2D, 3, lower_depthwise_conv_2d, Elements::kFloat, {}, lower_depthwise_conv_2d},
    {FULLY_CONNECTED, 3, lower_fully_connected, Elements::kFloat, {}, lower_fully_connected},
    {TRANSPOSE_CONV, 4, lower_transpose_conv, Elements::kFloat, {}, lower_transpose_conv},
};

}  // namespace

Lowerings linear_lowerings() { return kLinearLowerings; }

}  // namespace tercel::formats::tflite
