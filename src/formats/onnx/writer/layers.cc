// Products, operators on images, normalisations and recurrent layers. Quantized ones stand between DequantizeLinear
// and QuantizeLinear.
#include "base/tensor_access.h"
#include "formats/common/shapes.h"
#include "formats/onnx/writer/nodes.h"
#include "formats/writing/weights.h"
#include "ir/ops/layer_norm.h"
#include "ir/ops/region_pool.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using namespace writing;

// The scale and the zero point, after x. Some settings of ONNX Runtime rewrite zero points, and fail on shared ones.
Handles with_parameters(NodeWriter& w, Handle x, DType dtype, const Quantization& meaning) {
  const Shape shape = meaning.scales.size() == 1 ? Shape() : Shape{std::ssize(meaning.scales)};
  return {x, w.constant(tensor_from(DType::kFloat32, shape, meaning.scales)),
          w.own_constant(tensor_from(dtype, shape, meaning.zero_points))};
}

Handle dequantized(NodeWriter& w, const Site& site, size_t index, Handle x, int axis = 0) {
  const Quantization& meaning = site.scaled()->operands[index];
  return w.add("DequantizeLinear", with_parameters(w, x, site[index].dtype(), meaning),
               meaning.scales.size() > 1 ? Settings{{"axis", axis}} : Settings());
}

Handle real_operand(NodeWriter& w, const Site& site, size_t index) {
  if (!site.has(index)) return kNoHandle;
  if (site.scaled() != nullptr) return dequantized(w, site, index, w.operand(site, index));
  if (index != 0) return index == 1 ? w.weights(site, index, 0) : w.operand(site, index);
  // ONNX Runtime would quantize the weights of a float layer that stands between quantized ones.
  const Handle x = w.operand(site, 0);
  return w.dequantized.contains(x) && site.has(1) && site[1].constant && site.as<Resize>() == nullptr
             ? w.add("Sum", {x})
             : x;
}

// Constant weights in another order than the operand's. Their filters are along `axis`.
Handle real_weights(NodeWriter& w, const Site& site, const Tensor& contents, int axis) {
  return site.scaled() != nullptr ? dequantized(w, site, 1, w.constant(contents), axis) : w.weights(contents, axis);
}

Handles result_of(NodeWriter& w, const Site& site, Handle y) {
  const Scaled* const scaled = site.scaled();
  if (scaled == nullptr) return {y};
  const auto real = [&](int32_t integer) {
    return w.constant(
        Tensor::of<float>({}, {static_cast<float>(integer - scaled->result.zero) * scaled->result.scale}));
  };
  if (scaled->clamps()) y = w.add("Clip", {y, real(scaled->bounds.low), real(scaled->bounds.high)});
  return {w.add("QuantizeLinear", with_parameters(w, y, scaled->to, to_quantization(scaled->result)))};
}

Settings window_settings(const Site& site, const Window& window) {
  Settings settings{{"kernel_shape", taps_of(site)}};
  if (!window.strides.empty()) settings.emplace_back("strides", window.strides);
  if (std::ranges::any_of(window.dilations, [](int64_t dilation) { return dilation > 1; }))
    settings.emplace_back("dilations", window.dilations);
  if (window.padding != Padding::kExplicit) {
    settings.emplace_back("auto_pad", window.padding == Padding::kSameUpper ? "SAME_UPPER" : "SAME_LOWER");
    return settings;
  }
  const int rank = site[0].rank() - 2;
  Shape pads = window.pads_before.empty() ? Shape::filled(rank, 0) : window.pads_before;
  for (int axis = 0; axis < rank; ++axis) pads.push_back(window.attributes(axis, 1).pad_after);
  settings.emplace_back("pads", pads);
  return settings;
}

// ONNX Runtime works out "same" padding only without dilations, and crops where the window is shorter than its stride.
std::optional<Window> writable_window(const Site& site, const Window& given) {
  if (std::optional<Window> window = explicit_window(site)) return window;
  const Shape taps = taps_of(site);
  for (int axis = 0; axis < taps.rank() && given.padding != Padding::kExplicit; ++axis) {
    const WindowAxis a = given.attributes(axis, taps[axis]);
    if (a.dilation > 1 || a.taps < a.stride) return std::nullopt;
  }
  return given;
}

// The products of integers take 8 bits, and no bias.
template <class Product>
Handles write_integer_product(NodeWriter& w, Site& site, const Product& op, std::string_view type, Settings settings) {
  const IntegerFactors& factors = *op.integers;
  const bool is_conv = std::is_same_v<Product, Conv>;
  if (size_of(site[0].dtype()) > 1 || size_of(site[1].dtype()) > 1 || factors.sums != DType::kInt32 ||
      (is_conv && factors.weight_zeros.size() > 1))
    return {};
  const Handles parts = w.derive(site, [&](Builder& b, const Node& node) {
    ValueIds values{node.input(1)};
    if constexpr (!std::is_same_v<Product, Conv>) values[0] = op.transpose_b ? swap_last_axes(b, values[0]) : values[0];
    if (site.has(2)) values.push_back(is_conv ? with_rank(b, node.input(2), site[0].rank() - 1) : node.input(2));
    return values;
  });
  const Shape zeros = factors.weight_zeros.size() == 1 ? Shape() : Shape{std::ssize(factors.weight_zeros)};
  const Handle sums =
      w.add(type,
            {w.operand(site, 0), parts[0], w.constant(tensor_from(site[0].dtype(), {}, std::vector{factors.x_zero})),
             w.constant(tensor_from(site[1].dtype(), zeros, factors.weight_zeros))},
            std::move(settings));
  return {site.has(2) ? w.add("Add", {sums, parts[1]}) : sums};
}

Handles write_conv(NodeWriter& w, Site& site, const Conv& op) {
  const std::optional<Window> window = writable_window(site, op.window);
  if (!window || window->ceil_mode) return w.expand(site, with_channels_last(without_padding));
  Settings settings = window_settings(site, *window);
  settings.emplace_back("group", op.groups);
  if (op.integers) {
    const Handles sums = write_integer_product(w, site, op, "ConvInteger", settings);
    return sums.empty() ? w.expand(site, with_channels_last(spell_integer_product)) : sums;
  }
  return result_of(
      w, site, w.add("Conv", {real_operand(w, site, 0), real_operand(w, site, 1), real_operand(w, site, 2)}, settings));
}

// The weights are [C, O / groups, taps...].
Handles write_conv_transpose(NodeWriter& w, Site& site, const ConvTranspose& op) {
  if (op.integers) return w.expand(site, with_channels_last(spell_integer_product));
  const std::optional<ConvTranspose> plain = explicit_transpose(site);
  const Tensor filters = site.contents(1);
  if (!plain || !filters || (op.groups > 1 && site.scaled() != nullptr))
    return w.expand(site, with_channels_last(spell_conv_transpose));

  Shape shape = filters.shape();
  const Tensor swapped = transposed(
      reshaped(filters, {op.groups, shape[0] / op.groups, shape[1], element_count(taps_of(site))}), {0, 2, 1, 3});
  shape[0] = std::exchange(shape[1], shape[0] / op.groups) * op.groups;
  Settings settings = window_settings(site, plain->window);
  settings.insert(settings.end(), {{"group", op.groups}, {"output_padding", plain->output_padding}});
  return result_of(
      w, site,
      w.add("ConvTranspose",
            {real_operand(w, site, 0), real_weights(w, site, reshaped(swapped, shape), 1), real_operand(w, site, 2)},
            settings));
}

Handles write_pool(NodeWriter& w, Site& site, const Pool& op) {
  const bool is_max = op.kind == Pool::Kind::kMax;
  const DType dtype = site[0].dtype();
  if (!is_float(dtype) && site.scaled() == nullptr && !(is_max && size_of(dtype) == 1))
    return w.expand(site, with_channels_last(spell_pool));

  // An overhang is no padding, and is never counted.
  std::optional<Window> window = writable_window(site, op.window);
  for (int axis = 0; window && op.window.ceil_mode && op.count_padding && axis < op.taps.rank(); ++axis) {
    if (window->attributes(axis, 1).pad_after > op.window.attributes(axis, 1).pad_after) window = op.window;
  }
  const auto is_short = [&](const Shape& pads) {
    return pads.empty() || std::ranges::equal(pads, op.taps, std::less());
  };
  if (!window || !is_short(window->pads_before) || !is_short(window->pads_after))
    return w.expand(site, with_channels_last(without_padding));
  Settings settings = window_settings(site, *window);
  if (window->ceil_mode) settings.emplace_back("ceil_mode", 1);
  if (!is_max) settings.emplace_back("count_include_pad", op.count_padding);
  return result_of(w, site, w.add(is_max ? "MaxPool" : "AveragePool", {real_operand(w, site, 0)}, settings));
}

// ONNX Runtime wants an odd number of channels around each.
Handles write_lrn(NodeWriter& w, Site& site, const Lrn& op) {
  const int64_t size = op.before + op.after + 1;
  if (op.before != op.after || !(op.alpha > 0 && op.beta > 0)) return w.expand(site, with_channels_last(spell_lrn));
  return {w.add(
      "LRN", w.operands(site),
      {{"size", size}, {"alpha", double{op.alpha} * static_cast<double>(size)}, {"beta", op.beta}, {"bias", op.bias}})};
}

Handles write_resize(NodeWriter& w, Site& site, const Resize& op) {
  constexpr std::array kCoordinates{"asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel",
                                    "half_pixel_symmetric"};
  constexpr std::array kRoundings{"floor", "ceil", "round_prefer_floor", "round_prefer_ceil"};
  const bool is_linear = op.mode == Resize::Mode::kLinear;
  const auto is_last_two = [&](int64_t axis) { return axis >= site[0].rank() - 2; };
  const bool has_kernel =
      is_linear ? site.has_channels_first() || (site[0].rank() <= 4 && std::ranges::all_of(op.axes, is_last_two))
                : site[0].dtype() == DType::kFloat32 || size_of(site[0].dtype()) == 1;

  Resize own = op;
  own.multiply_by_step = false;
  if (op.coordinates == Resize::Coordinates::kPixelCenter) {
    own.coordinates = Resize::Coordinates::kHalfPixel;
    own.rounding = Resize::Rounding::kHalfUp;
  }
  // With scales, the runtime's own arithmetic is the IR's.
  const bool by_scales = site.has(2) && !op.multiply_by_step && own.coordinates == op.coordinates;
  if (!has_kernel || (!by_scales && !samples_alike(site, own))) {
    return site.has_channels_first() ? w.expand(site, with_channels_last(spell_out)) : Handles();
  }

  const auto all_scales = [&](Builder& b, const Node& node) {
    const Term ones(b, b.constant(Tensor::of<float>({1}, {1})));
    ValueIds scales(site[0].rank(), ones);
    for (int i = 0; i < op.axes.rank(); ++i)
      scales[op.axes[i] + (site.has_channels_first() ? 1 : 0)] = ones.with(node.input(2)).to(DType::kFloat32).at(i);
    return concat(b, scales);
  };
  const Handles inputs{real_operand(w, site, 0), kNoHandle, by_scales ? w.derive(site, all_scales)[0] : kNoHandle,
                       by_scales ? kNoHandle : w.derive(site, resized_shape)[0]};
  return result_of(w, site,
                   w.add("Resize", inputs,
                         {{"mode", is_linear ? "linear" : "nearest"},
                          {"coordinate_transformation_mode", kCoordinates.at(static_cast<size_t>(own.coordinates))},
                          {"nearest_mode", kRoundings.at(static_cast<size_t>(own.rounding))}}));
}

Handles write_regions(NodeWriter& w, const Site& site, const RegionPool& op) {
  using enum RegionPool::Kind;
  if (op.kind != kMeanOfSamples && op.kind != kMaxOfTerms) return {};
  const Handle x = w.derive(site, [](Builder& b, const Node& node) { return to_channels_first(b, node.input(0)); })[0];
  const Handle y = w.add("RoiAlign", {x, w.operand(site, 1), w.list_operand(site, 2)},
                         {{"mode", op.kind == kMeanOfSamples ? "avg" : "max"},
                          {"output_height", op.rows},
                          {"output_width", op.columns},
                          {"sampling_ratio", op.samples},
                          {"spatial_scale", op.scale},
                          {"coordinate_transformation_mode", op.half_pixel ? "half_pixel" : "output_half_pixel"}});
  return {w.add("Transpose", {y}, {{"perm", channels_last_order(4)}})};
}

Handles write_matmul(NodeWriter& w, Site& site, const MatMul& op) {
  if (op.integers) return write_integer_product(w, site, op, "MatMulInteger", {});
  const bool is_dense = site[1].rank() == 2 && (site.scaled() != nullptr || is_float(site[0].dtype()));
  if (is_dense && site[0].rank() == 2 && (site.has(2) || op.transpose_b)) {
    const Handle weights =
        site.scaled() != nullptr ? real_operand(w, site, 1) : w.weights(site, 1, op.transpose_b ? 0 : 1);
    return result_of(
        w, site,
        w.add("Gemm", {real_operand(w, site, 0), weights, real_operand(w, site, 2)}, {{"transB", op.transpose_b}}));
  }
  if (site.scaled() != nullptr && site.has(2)) {
    // Only Gemm takes a bias into its sums.
    return w.expand(site, [](Builder& b, const Node& node) {
      const Term x(b, node.input(0));
      const Term y = x.with(b.add(node.op, {flatten(b, x, x.rank() - 1), node.input(1), node.input(2)}));
      return y.reshape({x.sizes(0, x.rank() - 1), y.size(1)});
    });
  }

  Shape order = identity_permutation(site[1].rank());
  if (op.transpose_b) std::swap(order.end()[-1], order.end()[-2]);
  const Tensor contents = site.contents(1);
  Handle weights =
      contents ? real_weights(w, site, transposed(contents, order), order.rank() - 1) : real_operand(w, site, 1);
  if (!contents && op.transpose_b) weights = w.add("Transpose", {weights}, {{"perm", order}});
  const Handle y = w.add("MatMul", {real_operand(w, site, 0), weights});
  return result_of(w, site, site.has(2) ? w.add("Add", {y, w.operand(site, 2)}) : y);
}

Handles write_layer_norm(NodeWriter& w, const Site& site, const LayerNorm& op) {
  if (!op.centred) return {};
  Handles inputs = w.derive(site, [&](Builder& b, const Node& node) {
    const Term x(b, node.input(0));
    const ValueIds shape{x.sizes(op.axis, x.rank())};
    ValueIds values{x, site.has(1) ? x.with(node.input(1)).reshape(shape) : x.constant(1).broadcast(shape)};
    if (site.has(2)) values.push_back(x.with(node.input(2)).reshape(shape));
    return values;
  });
  return {w.add("LayerNormalization", std::move(inputs), {{"axis", op.axis}, {"epsilon", op.epsilon}})};
}

Handles write_recurrent(NodeWriter& w, const Site& site, const Recurrent& op) {
  using enum RecurrentLayer::Operand;
  if (site[0].dtype() != DType::kFloat32 || !site[1].type.is_static()) return {};
  const int64_t gates = site[1].dims()[0].number();
  const Handles parts = w.derive(site, [&](Builder& b, const Node& node) {
    const auto bias = [&](size_t index) {
      return site.has(index) ? node.input(index) : b.constant(Tensor(DType::kFloat32, {gates}));
    };
    ValueIds values{node.input(kInputWeights), node.input(1), concat(b, {bias(kInputBias), bias(2)})};
    for (int i = 0; i < state_count(op.cell); ++i) values.push_back(node.input(Recurrent::kFirstState + i));
    for (ValueId& id : values) id = unsqueeze(b, id, Shape{0});
    return values;
  });
  Handles inputs{w.operand(site, 0), parts[0], parts[1], parts[2], kNoHandle};
  inputs.insert(inputs.end(), parts.begin() + 3, parts.end());

  Settings settings{{"hidden_size", site[1].dims()[1].number()}, {"direction", op.reverse ? "reverse" : "forward"}};
  if (op.cell == Cell::kGru) settings.emplace_back("linear_before_reset", 1);
  if (op.cell == Cell::kRelu) settings.emplace_back("activations", std::vector<std::string>{"Relu"});
  const char* const type = op.cell == Cell::kLstm ? "LSTM" : gate_count(op.cell) == 1 ? "RNN" : "GRU";
  Handles results = w.add_node(type, inputs, site.node.outputs.size(), settings);
  for (size_t i = 0; i < results.size(); ++i) {
    if (site.is_used(i)) results[i] = w.add("Squeeze", {results[i], w.list({i == 0 ? 1 : 0})});
  }
  return results;
}

}  // namespace

Handles write_layer(NodeWriter& w, Site& site) {
  const bool is_on_images =
      core_of(site.node.op).is<Conv, ConvTranspose, Pool>() || (site.as<Lrn>() != nullptr && site[0].rank() == 4);
  if (is_on_images && site[0].dtype() == DType::kFloat64) return in_float32(w, site);
  if (is_on_images && !site.has_channels_first()) return w.expand(site, with_channels_first);
  if (const auto* const op = site.as<Conv>()) return write_conv(w, site, *op);
  if (const auto* const op = site.as<ConvTranspose>()) return write_conv_transpose(w, site, *op);
  if (const auto* const op = site.as<Pool>()) return write_pool(w, site, *op);
  if (const auto* const op = site.as<Lrn>(); op != nullptr && is_on_images) return write_lrn(w, site, *op);
  if (const auto* const op = site.as<RegionPool>()) return write_regions(w, site, *op);
  if (const auto* const op = site.as<Resize>()) return write_resize(w, site, *op);
  if (const auto* const op = site.as<MatMul>()) return write_matmul(w, site, *op);
  if (const auto* const op = site.as<LayerNorm>()) return write_layer_norm(w, site, *op);
  if (const auto* const op = site.as<RecurrentLayer>()) return write_recurrent(w, site, op->cell);
  if (const auto* const op = site.node.op.as<Softmax>()) {
    const Handle logits =
        w.derive(site, [&](Builder& b, const Node& node) { return Term(b, node.input(0)) * double{op->beta}; })[0];
    return {w.add(op->log ? "LogSoftmax" : "Softmax", {logits}, {{"axis", op->axis}})};
  }
  return {};
}

}  // namespace tercel::formats::onnx
