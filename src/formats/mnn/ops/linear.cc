// Convolutions and matrix products of floats.

#include <limits>

#include "formats/common/windows.h"
#include "formats/mnn/lowering.h"
#include "formats/mnn/ops/image.h"
#include "formats/mnn/weights.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using schema::OpType;

// What the tables for two and for three spatial axes have in common.
struct Layer {
  Window window;
  Shape taps;
  Shape output_padding;
  int64_t filters;
  int64_t groups;
  bool has_output_shape;
  std::optional<double> ceiling;  // Of a ReLU.
};

bool is_depthwise(const Context& c) {
  using enum OpType;
  const OpType type = c.op.type();
  return type == ConvolutionDepthwise || type == DeconvolutionDepthwise || type == DepthwiseConvInt8;
}

template <class Table>
Layer to_layer(const Context& c, const Table& shape, const Window& window, const Shape& taps) {
  Layer layer{window,
              taps,
              to_shape(shape.out_pads()),
              shape.output_count(),
              std::max(is_depthwise(c) ? shape.output_count() : shape.group(), 1),
              shape.has_output_shape()};
  if (shape.relu() || shape.relu6()) layer.ceiling = shape.relu6() ? 6 : std::numeric_limits<double>::infinity();
  return layer;
}

Layer to_layer(const Context& c, const schema::ConvShape& shape) {
  return to_layer(c, shape, to_window(shape), {shape.kernel_y(), shape.kernel_x()});
}

// There are pads for before each axis, and perhaps others for after it.
Layer to_layer(const Context& c, const schema::ConvShape3D& shape) {
  Window window{.strides = to_shape(shape.strides()), .dilations = to_shape(shape.dilations())};
  if (is_same(shape.padding())) {
    window.padding = Padding::kSameUpper;
  } else {
    const Shape pads = to_shape(shape.pads());
    window.pads_before = pads.rank() == 6 ? pads.slice(0, 3) : pads;
    window.pads_after = pads.rank() == 6 ? pads.slice(3, 6) : pads;
  }
  const Shape taps = to_shape(shape.kernels());
  require(taps.rank() == 3, "expected three sizes of a kernel, got ", taps);
  return to_layer(c, shape, window, taps);
}

// A list of weights as [rows, columns, taps...], where one of the first two is -1.
ValueId shaped(Builder& b, const Constants::Ptr& weights, Shape shape, const Shape& taps) {
  const int open_axis = shape[0] == -1 ? 0 : 1;
  for (const int64_t size : taps) shape.push_back(size);
  shape[open_axis] = 1;
  const int64_t count = weights->type().size();
  require(count > 0, "it has no weights");
  const int64_t unit = element_count(shape);
  require(unit > 0 && count % unit == 0, count, " weights don't suit ", shape[1 - open_axis], " filters of ", taps);
  shape[open_axis] = count / unit;
  return reshape(b, b.constant(weights), shape);
}

// Converters disagree on what the table's counts mean, so the channels decide where they are known.
Filters grouped(Builder& b, const Layer& layer, ValueId x, ValueId weights) {
  const Dim& channels = b[x].dims().back();
  const Dim& depth = b[weights].dims()[1];
  const bool are_known = channels.is_number() && depth.is_number() && depth.number() > 0;
  return {to_channels_last(b, weights),
          are_known ? std::max<int64_t>(channels.number() / depth.number(), 1) : layer.groups};
}

ValueId constant_or_none(Builder& b, const Constants::Ptr& constant) {
  return constant ? b.constant(constant) : kNoValue;
}

ValueId list_or_none(Context& c, size_t index, size_t count) {
  if (index >= count || !c.has_input(index)) return kNoValue;
  return c.b[c.input(index)].rank() == 1 ? c.input(index) : reshape(c.b, c.input(index), {-1});
}

// They are the second and third of `input_count` inputs, or else in the table.
std::pair<ValueId, ValueId> weights_and_bias(Context& c, const Layer& layer, const WeightFields& fields,
                                             const Shape& rows_and_columns, size_t input_count) {
  if (input_count > 1) return {c.input_of_rank(1, layer.taps.rank() + 2), list_or_none(c, 2, input_count)};
  require(layer.filters > 0, "it has ", layer.filters, " filters");
  return {shaped(c.b, float_weights(c.constants, fields), rows_and_columns, layer.taps),
          constant_or_none(c.b, float_bias(c.constants, fields))};
}

ValueId activated(Builder& b, const Layer& layer, ValueId y) {
  return layer.ceiling ? unary(b, UnaryKind::kClamp, y, 0, *layer.ceiling) : y;
}

ValueId convolve(Context& c, const Layer& layer, const WeightFields& fields, ValueId x) {
  const auto [weights, bias] = weights_and_bias(c, layer, fields, {layer.filters, -1}, c.input_count());
  const Filters filters = grouped(c.b, layer, x, weights);
  return activated(c.b, layer, c.b.add(Conv{layer.window, filters.groups}, {x, filters.weights, bias}));
}

// MNN centres the result as if the window were not dilated.
Window centred_without_dilation(const Layer& layer) {
  Window window = layer.window;
  window.check(layer.taps.rank());
  if (std::ranges::all_of(window.dilations, [](int64_t dilation) { return dilation == 1; })) return window;
  if (layer.has_output_shape) unsupported("dilations, SAME padding and an output shape");
  window.padding = Padding::kExplicit;
  for (int axis = 0; axis < layer.taps.rank(); ++axis) {
    const WindowAxis a = layer.window.attributes(axis, layer.taps[axis]);
    window.pads_before.push_back(std::max<int64_t>(a.taps - a.stride, 0) / 2);
    window.pads_after.push_back(a.extent() - a.stride - window.pads_before.back());
  }
  return window;
}

// An output shape is the last input, and has its channels last.
ValueId convolve_transposed(Context& c, const Layer& layer, const WeightFields& fields, ValueId x) {
  const bool has_size = layer.has_output_shape && c.input_count() > 1;
  const size_t input_count = c.input_count() - (has_size ? 1 : 0);
  const auto [weights, bias] = weights_and_bias(c, layer, fields, {-1, layer.filters / layer.groups}, input_count);
  const bool is_centred = layer.window.padding != Padding::kExplicit;
  const ConvTranspose conv{is_centred ? centred_without_dilation(layer) : layer.window, layer.groups,
                           is_centred ? Shape() : layer.output_padding};
  const ValueId size = has_size ? slice(c.b, c.list_input(input_count), 0, 1, 1 + layer.taps.rank()) : kNoValue;
  return activated(c.b, layer, c.b.add(conv, {x, transposed_filters(c.b, weights, layer.groups), bias, size}));
}

ValueId convolution(Context& c) {
  const auto& table = c.parameters<schema::Convolution2D>();
  ValueId x = image_input(c);
  const schema::EncodedWeights* const encoded = table.encoded();
  if (encoded != nullptr && encoded->has_scale_int() && !is_depthwise(c)) {
    // The earliest form of quantization: the weights' scales are those of sums over a rounded input.
    const Term steps = Term(c.b, x) * encoded->quant_scale();
    const Term rounded = (steps.apply(UnaryKind::kAbs) + 0.5).apply(UnaryKind::kFloor);
    x = unary(c.b, UnaryKind::kClamp, rounded * steps.apply(UnaryKind::kSign), encoded->a_min(),
              encoded->a_max_or_bits());
  }
  return image_result(c, convolve(c, to_layer(c, Context::required(table.common(), "shape")), fields_of(table), x));
}

ValueId deconvolution(Context& c) {
  const auto& table = c.parameters<schema::Convolution2D>();
  const Layer layer = to_layer(c, Context::required(table.common(), "shape"));
  return image_result(c, convolve_transposed(c, layer, fields_of(table), image_input(c)));
}

ValueId convolution_3d(Context& c) {
  const auto& table = c.parameters<schema::Convolution3D>();
  const Layer layer = to_layer(c, Context::required(table.common(), "shape"));
  const auto apply = c.op.type() == OpType::Convolution3D ? convolve : convolve_transposed;
  c.input_of_rank(0, 5);
  const ValueId x = c.channels_last_input(0);
  return c.from_channels_last(apply(c, layer, {table.weight(), table.bias(), nullptr, table.external()}, x));
}

// The converter has already applied `axis` and `transpose`.
ValueId inner_product(Context& c) {
  const auto& table = c.parameters<schema::InnerProduct>();
  const WeightFields fields{table.weight(), table.bias(), table.encoded()};
  require(table.output_count() > 0, "it has ", table.output_count(), " filters");
  const ValueId x = c.b[c.input(0)].rank() == 2 ? c.input(0) : flatten(c.b, c.input(0), 1);
  return c.b.add(MatMul{.transpose_b = true},
                 {x, shaped(c.b, float_weights(c.constants, fields), {table.output_count(), -1}, {}),
                  constant_or_none(c.b, float_bias(c.constants, fields))});
}

// A vector is a row on the left and a column on the right. The result loses those axes.
ValueId multiply(Context& c, bool transpose_a, bool transpose_b) {
  ValueId left = c.input(0);
  ValueId right = c.input(1);
  const bool has_row = c.b[left].rank() == 1;
  const bool has_column = c.b[right].rank() == 1;
  require(c.b[left].rank() > 0 && c.b[right].rank() > 0, "a factor has no axes");
  if (has_row) left = unsqueeze(c.b, left, Shape{0});
  if (has_column) right = unsqueeze(c.b, right, Shape{0});
  if (transpose_a && !has_row) left = swap_last_axes(c.b, left);
  const ValueId y = c.b.add(MatMul{transpose_b || has_column}, {left, right, list_or_none(c, 2, c.input_count())});
  return has_row || has_column ? squeeze(c.b, y, Shape{-2, -1}.slice(has_row ? 0 : 1, has_column ? 2 : 1)) : y;
}

ValueId matmul(Context& c) {
  const auto& table = c.parameters_or_defaults<schema::MatMul>();
  return multiply(c, table.transpose_a(), table.transpose_b());
}

ValueId batch_matmul(Context& c) {
  const auto& table = c.parameters_or_defaults<schema::BatchMatMulParam>();
  return multiply(c, table.adj_x(), table.adj_y());
}

constexpr Lowering kLinearLowerings[] = {
    {OpType::BatchMatMul, batch_matmul},
    {OpType::Convolution, convolution},
    {OpType::Convolution3D, convolution_3d},
    {OpType::ConvolutionDepthwise, convolution},
    {OpType::ConvTranspose3D, convolution_3d},
    {OpType::Deconvolution, deconvolution},
    {OpType::DeconvolutionDepthwise, deconvolution},
    {OpType::InnerProduct, inner_product},
    {OpType::MatMul, matmul},
};

}  // namespace

ValueId image_input(Context& c) {
  const int rank = c.b[c.input(0)].rank();
  if (has_channels_last(c.layout(0)) || rank < 2 || rank > 4) return c.input_of_rank(0, 4);
  const ValueId x = c.channels_last_input(0);
  return rank == 4 ? x : unsqueeze(c.b, x, Shape{1, 2}.slice(rank - 2, 2));
}

ValueId image_result(Context& c, ValueId y) {
  const int rank = c.b[c.input(0)].rank();
  return c.from_channels_last(rank == 4 ? y : squeeze(c.b, y, Shape{1, 2}.slice(rank - 2, 2)));
}

bool is_same(schema::Padding padding) {
  if (padding < schema::Padding::MIN || padding > schema::Padding::MAX) {
    unsupported("padding mode ", static_cast<int>(padding));
  }
  return padding == schema::Padding::SAME;
}

Window to_window(const schema::ConvShape& shape) {
  Window window{.strides = {shape.stride_y(), shape.stride_x()}, .dilations = {shape.dilate_y(), shape.dilate_x()}};
  if (is_same(shape.padding())) window.padding = Padding::kSameUpper;
  if (shape.padding() != schema::Padding::CAFFE) return window;
  Shape pads = to_shape(shape.pads());
  if (pads.empty()) pads = {shape.pad_y(), shape.pad_x(), shape.pad_y(), shape.pad_x()};
  require(pads.rank() == 4, "expected four pads, got ", pads);
  window.pads_before = pads.slice(0, 2);
  window.pads_after = pads.slice(2, 4);
  return window;
}

Filters to_filters(Context& c, const schema::ConvShape& shape, ValueId x, const Constants::Ptr& weights) {
  const Layer layer = to_layer(c, shape);
  require(layer.filters > 0, "it has ", layer.filters, " filters");
  return grouped(c.b, layer, x, shaped(c.b, weights, {layer.filters, -1}, layer.taps));
}

Lowerings linear_lowerings() { return kLinearLowerings; }

}  // namespace tercel::formats::mnn
