// Convolutions of floats and of int8, and dense layers, which MNN runs best as convolutions of one pixel.
#include "base/tensor_access.h"
#include "formats/mnn/writer/nodes.h"
#include "formats/writing/weights.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using namespace writing;
using flatbuffers::Offset;

enum Encoding : uint8_t { kIndexed = 1, kHalves = 3 };

struct Layer {
  Plane plane;
  int64_t channels;
  int64_t filters;
  int64_t groups = 1;
  Shape output_padding;

  bool is_depthwise() const { return groups > 1 && groups == channels && groups == filters; }
};

// Takes in a ReLU that follows.
Offset<schema::ConvShape> shape_table(NodeWriter& w, Site& site, const Layer& layer) {
  const Unary* const clamp = site.next_clamp();
  const bool rectifies = clamp != nullptr && clamp->alpha == 0 &&
                         (clamp->beta == 6 || clamp->beta == std::numeric_limits<double>::infinity());
  if (rectifies) site.absorb_clamp();
  const auto& [window, taps] = layer.plane;
  const Shape pads = layer.plane.pads();
  const List<int32_t> uneven_pads =
      window.pads_before == window.pads_after ? List<int32_t>() : w.draft().integers(pads);
  const List<int32_t> output_padding =
      layer.output_padding.empty() ? List<int32_t>() : w.draft().integers(layer.output_padding);
  const auto narrow = [](int64_t number) { return static_cast<int32_t>(number); };
  return schema::CreateConvShape(
      w.file(), narrow(pads[1]), narrow(pads[0]), narrow(taps[1]), narrow(taps[0]), narrow(window.strides[1]),
      narrow(window.strides[0]), narrow(window.dilations[1]), narrow(window.dilations[0]),
      layer.plane.is_same() ? schema::Padding::SAME : schema::Padding::CAFFE, narrow(layer.groups),
      narrow(layer.filters), narrow(layer.channels), rectifies && clamp->beta != 6, rectifies && clamp->beta == 6,
      uneven_pads, output_padding);
}

// Two sizes, a table of all 256 values, and then an index into it for each weight.
List<int8_t> indexed_stream(Draft& draft, const Tensor& steps) {
  const int64_t rows = steps.shape()[0];
  std::vector<int8_t> stream{2};
  for (const int64_t size : {rows, static_cast<int64_t>(steps.size()) / rows}) {
    for (int byte = 0; byte < 4; ++byte) stream.push_back(static_cast<int8_t>(size >> 8 * byte));
  }
  stream.push_back(0);
  for (int value = -128; value < 128; ++value) stream.push_back(static_cast<int8_t>(value));
  for (const int8_t step : steps.values<int8_t>()) stream.push_back(static_cast<int8_t>(step + 128));
  draft.make_room(stream.size());
  return draft.file.CreateVector(stream);
}

// `alpha` has a scale for each row of `steps` or, if it is twice as long, what -128 stands for and then the scale.
Offset<schema::EncodedWeights> int8_table(Draft& draft, const Tensor& steps, const std::vector<float>& alpha,
                                          float scale_in = 0, float scale_out = 0) {
  const List<int8_t> stream = indexed_stream(draft, steps);
  const List<float> scales = draft.file.CreateVector(alpha);
  schema::EncodedWeightsBuilder table(draft.file);
  table.add_buffer(stream);
  table.add_alpha(scales);
  table.add_type(kIndexed);
  table.add_quant_scale(1);
  table.add_scale_in(scale_in);
  table.add_scale_out(scale_out);
  table.add_a_max_or_bits(8);
  table.add_a_min(-128);
  table.add_shape_int32(true);
  if (std::ssize(alpha) > steps.shape()[0]) table.add_read_type(static_cast<int32_t>(steps.shape()[0]));
  return table.Finish();
}

Handles write_float_layer(NodeWriter& w, Site& site, OpType type, const Layer& layer, const Tensor& weights) {
  Draft& draft = w.draft();
  const auto [elements, scales] = store_weights(converted(weights, DType::kFloat32), 0, w.storage());
  List<float> floats;
  Offset<schema::EncodedWeights> encoded;
  switch (elements.dtype()) {
    case DType::kInt8: encoded = int8_table(draft, elements, scales); break;
    case DType::kFloat16:
      encoded = schema::CreateEncodedWeights(draft.file, draft.elements<int8_t>(elements), 0, kHalves);
      break;
    default: floats = draft.elements<float>(elements);
  }
  const List<float> bias = draft.elements<float>(site.has(2) ? converted(site.contents(2), DType::kFloat32)
                                                             : Tensor(DType::kFloat32, {layer.filters}));
  const DraftTable table = schema::CreateConvolution2D(draft.file, shape_table(w, site, layer), floats, bias, encoded);
  return {w.add(type, {w.in_form(site, 0, Form::kPacked)}, table, Form::kPacked)};
}

// A quantized layer's parameters as ConvInt8 has them.
struct Int8Filters {
  std::vector<float> steps;
  std::vector<float> alpha;
  std::vector<float> bias;
};

Int8Filters int8_filters(const Site& site, const Layer& layer) {
  const Scaled& scaled = *site.scaled();
  const Quantization& meaning = scaled.operands[1];
  const int32_t shift = shift_of(int8_form(site[1].dtype()));
  const bool is_symmetric = std::ranges::count(meaning.zero_points, shift) == std::ssize(meaning.zero_points);
  // The depthwise kernel counts the result's zero point in the units of its sums, so these can't be too fine.
  const float finest =
      layer.is_depthwise() ? std::max(1e-6F, 0x1p-22F * scaled.result.scale / scaled.affine(0).scale) : 0;

  Int8Filters filters{to_vector<float>(site.contents(1)),
                      {},
                      site.has(2) ? to_vector<float>(site.contents(2)) : std::vector<float>(layer.filters)};
  const size_t run = filters.steps.size() / layer.filters;
  for (size_t filter = 0; filter < filters.bias.size(); ++filter) {
    const float scale = meaning.scales[filter % meaning.scales.size()];
    const int32_t zero = meaning.zero_points[filter % meaning.zero_points.size()];
    for (float& step : std::span(filters.steps).subspan(filter * run, run)) {
      step = std::round((step - static_cast<float>(shift)) * (scale < finest ? scale / finest : 1));
    }
    if (!is_symmetric) filters.alpha.push_back(static_cast<float>(shift - 128 - zero) * scale);
    filters.alpha.push_back(std::max(scale, finest));
    // That kernel also truncates the bias to those units.
    float& bias = filters.bias[filter];
    bias = (bias + (layer.is_depthwise() && bias != 0 ? std::copysign(0.25F, bias) : 0)) *
           (scale * scaled.affine(0).scale);
  }
  return filters;
}

Handles write_int8_layer(NodeWriter& w, Site& site, const Layer& layer) {
  const Scaled& scaled = *site.scaled();
  if (layer.is_depthwise() && !has_symmetric_weights(site)) {
    w.note("MNN's depthwise int8 weights have no zero point, so they are rounded anew for each filter");
    return w.expand(site, with_symmetric_weights);
  }
  const Form from = int8_form(site[0].dtype());
  const Form to = int8_form(scaled.to);
  const auto [steps, alpha, bias] = int8_filters(site, layer);
  const auto encoded = int8_table(w.draft(), tensor_from(DType::kInt8, site[1].type.shape(), steps), alpha,
                                  scaled.affine(0).scale, scaled.result.scale);
  const List<float> biases = w.file().CreateVector(bias);
  const auto shape = shape_table(w, site, layer);

  // Older versions of MNN take these from the table, and newer ones from the tensors.
  const DraftSteps input{{scaled.affine(0).scale, scaled.affine(0).zero - shift_of(from)}, range_of(DType::kInt8)};
  const DraftSteps result{{scaled.result.scale, scaled.result.zero - shift_of(to)},
                          {scaled.bounds.low - shift_of(to), scaled.bounds.high - shift_of(to)}};
  schema::QuantizedFloatParamBuilder points(w.file());
  points.add_zero_point(static_cast<int8_t>(input.affine.zero));
  points.add_output_zero_point(static_cast<int8_t>(result.affine.zero));
  points.add_clamp_min(static_cast<int8_t>(result.bounds.low));
  points.add_clamp_max(static_cast<int8_t>(result.bounds.high));
  const DraftTable table = schema::CreateConvolution2D(w.file(), shape, 0, biases, encoded, points.Finish());
  const Handle x = w.described(w.in_form(site, 0, from), input);
  return {
      w.described(w.add(layer.is_depthwise() ? OpType::DepthwiseConvInt8 : OpType::ConvInt8, {x}, table, to), result)};
}

bool has_fixed_weights(const Site& site) {
  return site[1].constant && site[1].type.size() > 0 && (!site.has(2) || site[2].constant);
}

// The sum of a convolution for each tap along the first spatial axis, which joins the batch. It has no padding.
Results by_first_axis(Builder& b, const Node& node) {
  const Conv& op = *node.op.as<Conv>();
  const Term x(b, node.input(0));
  const Term weights = x.with(node.input(1));
  const WindowAxis a = op.window.attributes(0, weights.value().dims()[1].number());
  const auto rest = [](const Shape& list) { return list.empty() ? list : list.slice(1, list.rank()); };
  const Conv inner{{rest(op.window.strides), rest(op.window.dilations)}, op.groups};
  std::optional<Term> sum;
  for (int64_t tap = 0; tap < a.taps; ++tap) {
    const Term end = x.size(1) - count_of(b, a.extent() - 1 - tap * a.dilation);
    const Term planes =
        x.with(b.add(Slice{}, {x, count_of(b, tap * a.dilation), end, count_of(b, 1), count_of(b, a.stride)}));
    const Term images = planes.reshape({size_product(b, planes, 0, 2), x.sizes(2, x.rank())});
    const Term y = x.with(
        b.add(inner, {images, weights.slice(1, tap, tap + 1).squeeze({1}), tap == 0 ? node.input(2) : kNoValue}));
    const Term part = y.reshape({planes.sizes(0, 2), y.sizes(1, y.rank())});
    sum = sum ? *sum + part : part;
  }
  return *sum;
}

// A depthwise convolution with several filters for each channel, as one on copies of the channels.
Results on_repeated_channels(Builder& b, const Node& node) {
  Conv conv = *core_of(node.op).as<Conv>();
  const int64_t filters = b[node.input(1)].dims()[0].number();
  const Term sources = positions(count_of(b, filters)) / count_of(b, filters / conv.groups);
  conv.groups = filters;
  return b.add(with_core(node.op, conv), {b.add(Gather{1}, {node.input(0), sources}), node.input(1), node.input(2)});
}

Handles write_with_given_weights(NodeWriter& w, Site& site, const Layer& layer) {
  if (layer.groups > 1) return w.expand(site, with_channels_last(without_groups));
  Handles inputs = w.derive_plain(site, [&](Builder& b, const Node& node) {
    const Term weights(b, node.input(1));
    const ValueId bias = site.has(2) ? node.input(2) : weights.constant(0).broadcast({weights.size(0)});
    return ValueIds{weights.rank() == 3 ? weights.unsqueeze({2}) : weights, bias};
  });
  inputs.insert(inputs.begin(), w.in_form(site, 0, Form::kPacked));
  return {w.add(OpType::Convolution, inputs, schema::CreateConvolution2D(w.file(), shape_table(w, site, layer)),
                Form::kPacked)};
}

Handles write_conv(NodeWriter& w, Site& site, const Conv& op) {
  if (op.integers) return w.expand(site, with_channels_last(spell_integer_product));
  if (!site[1].type.is_static()) unsupported("weights of an open size");
  if (site[0].rank() > 4) {
    if (site.scaled() != nullptr) return {};
    return w.expand(site, with_channels_last(is_valid_padding(site) ? by_first_axis : without_padding));
  }
  const std::optional<Plane> plane = plane_of(site, op.window);
  if (!plane) return w.expand(site, with_channels_last(without_padding));
  const Shape shape = site[1].type.shape();
  const Layer layer{*plane, shape[1] * op.groups, shape[0], op.groups};
  if (op.groups > 1 && shape[1] == 1 && !layer.is_depthwise()) return w.expand(site, on_repeated_channels);
  if (site.scaled() != nullptr) {
    return has_fixed_weights(site) && (op.groups == 1 || layer.is_depthwise()) ? write_int8_layer(w, site, layer)
                                                                               : Handles();
  }
  if (!has_fixed_weights(site)) return write_with_given_weights(w, site, layer);
  return write_float_layer(w, site, layer.is_depthwise() ? OpType::ConvolutionDepthwise : OpType::Convolution, layer,
                           site.contents(1));
}

// The weights are [C, O, taps...].
Handles write_conv_transpose(NodeWriter& w, Site& site, const ConvTranspose& op) {
  if (op.integers) return w.expand(site, with_channels_last(spell_integer_product));
  if (site.scaled() != nullptr) return {};
  const auto as_convolution = [&] { return w.expand(site, with_channels_last(spell_conv_transpose)); };
  const std::optional<ConvTranspose> plain = explicit_transpose(site);
  if (!plain || !has_fixed_weights(site) || site[0].rank() > 4) return as_convolution();
  const Shape shape = site[1].type.shape();
  const Shape& added = plain->output_padding;
  const Layer layer{{plain->window, taps_of(site)},
                    shape[1] * op.groups,
                    shape[0],
                    op.groups,
                    added.rank() == 1 ? Shape{0, added[0]} : added};
  if (layer.is_depthwise()) return write_float_layer(w, site, OpType::DeconvolutionDepthwise, layer, site.contents(1));
  if (op.groups > 1) return as_convolution();
  Shape order = identity_permutation(shape.rank());
  std::swap(order[0], order[1]);
  return write_float_layer(w, site, OpType::Deconvolution, layer, transposed(site.contents(1), order));
}

Handles write_dense(NodeWriter& w, Site& site, const MatMul& op) {
  const bool is_scaled = site.scaled() != nullptr;
  if (op.integers || site[1].rank() != 2 || !has_fixed_weights(site) ||
      !(is_scaled ? op.transpose_b : is_float(site[0].dtype())))
    return {};
  if (site[0].rank() > 2) {
    return w.expand(site, [](Builder& b, const Node& node) {
      const Term x(b, node.input(0));
      const Term y = x.with(b.add(node.op, {flatten(b, x, x.rank() - 1), node.input(1), node.input(2)}));
      return y.reshape({x.sizes(0, x.rank() - 1), y.size(1)});
    });
  }
  const Tensor weights = op.transpose_b ? site.contents(1) : transposed(site.contents(1), {1, 0});
  const Layer layer{{{}, {1, 1}}, weights.shape()[1], weights.shape()[0]};
  return is_scaled ? write_int8_layer(w, site, layer) : write_float_layer(w, site, OpType::Convolution, layer, weights);
}

}  // namespace

Handles write_convolution(NodeWriter& w, Site& site) {
  if (const auto* const op = site.as<MatMul>()) return write_dense(w, site, *op);
  if (!core_of(site.node.op).is<Conv, ConvTranspose>()) return {};
  const auto* const conv = site.as<Conv>();
  if (site.has_channels_first())
    return conv != nullptr ? write_conv(w, site, *conv) : write_conv_transpose(w, site, *site.as<ConvTranspose>());
  return w.expand(site, with_channels_first);
}

}  // namespace tercel::formats::mnn
