// Products, operators on images, normalisations and the tails of detectors.
#include <flatbuffers/flexbuffers.h>

#include "formats/tflite/writer/nodes.h"
#include "formats/writing/weights.h"
#include "ir/ops/detection.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using namespace writing;
using enum schema::Builtin;

constexpr Affine kProbabilities{0x1p-8F, -128};

std::optional<schema::Padding> padding_of(const Site& site) {
  if (is_valid_padding(site)) return schema::Padding::VALID;
  return is_same_padding(site) ? std::optional(schema::Padding::SAME) : std::nullopt;
}

// The kernels take uint8 weights with one scale between uint8 tensors, and else symmetric int8.
bool needs_other_weights(NodeWriter& w, Site& site) {
  if (site.scaled() == nullptr || !site[1].constant || site[1].rank() > (site.as<MatMul>() != nullptr ? 2 : kMaxRank))
    return false;
  const bool needs = Layer(w, site).is_signed() && !has_symmetric_weights(site);
  if (needs) w.note("weights with a zero point are rounded to int8 without one");
  return needs;
}

Handles write_conv(NodeWriter& w, Site& site, const Conv& op) {
  const int rank = site[0].rank();
  if (rank == 3) return w.expand(site, on_two_axes);
  if (rank > 5 || (rank == 5 && site.scaled() != nullptr)) return {};
  const std::optional<schema::Padding> padding = padding_of(site);
  if (!padding) return w.expand(site, without_padding);
  if (!site[1].type.is_static()) unsupported("weights of an open size");

  const Shape shape = site[1].type.shape();
  if (op.groups > 1 && !site.channels(0).is_number()) {
    // The file has the groups only in the number of channels.
    return w.expand(site, [&](Builder& b, Node node) {
      node.inputs[0] = reshape_to(b, node.input(0),
                                  {sizes_of(b, node.input(0), 0, rank - 1), count_of(b, shape.back() * op.groups)});
      return b.add(node.op, node.inputs);
    });
  }
  const auto along = [&](int axis) { return op.window.attributes(axis, 1); };
  const auto stride = [&](int axis) { return static_cast<int32_t>(along(axis).stride); };
  const auto dilation = [&](int axis) { return static_cast<int32_t>(along(axis).dilation); };
  Layer layer(w, site);
  if (rank == 5) {
    if (op.groups > 1) return w.expand(site, without_groups);
    return layer.finish(CONV_3D, {layer.input(0), layer.weights({1, 2, 3, 4, 0}), layer.bias(shape[0])},
                        schema::CreateConv3DOptions(w.out, *padding, stride(0), stride(2), stride(1),
                                                    layer.activation(), dilation(0), dilation(2), dilation(1)));
  }
  if (op.groups > 1 && shape.back() == 1) {
    const auto multiplier = static_cast<int32_t>(shape[0] / op.groups);
    return layer.finish(DEPTHWISE_CONV_2D, {layer.input(0), layer.weights({3, 1, 2, 0}), layer.bias(shape[0])},
                        schema::CreateDepthwiseConv2DOptions(w.out, *padding, stride(1), stride(0), multiplier,
                                                             layer.activation(), dilation(1), dilation(0)));
  }
  return layer.finish(
      CONV_2D, {layer.input(0), layer.weights({0, 1, 2, 3}), layer.bias(shape[0])},
      schema::CreateConv2DOptions(w.out, *padding, stride(1), stride(0), layer.activation(), dilation(1), dilation(0)));
}

// The whole extent, and then the part of it that is asked for.
Results cropped_transpose(Builder& b, const Node& node, ConvTranspose op) {
  const Window window = op.window;
  op.window.pads_before = op.window.pads_after = {};
  ValueId y = b.add(with_core(node.op, op), {node.input(0), node.input(1), node.input(2)});
  for (int axis = 0; axis < window.pads_before.rank(); ++axis) {
    y = slice(b, y, 1 + axis, window.pads_before[axis],
              window.pads_after[axis] > 0 ? -window.pads_after[axis] : kMaxElements);
  }
  return y;
}

Handles write_conv_transpose(NodeWriter& w, Site& site, const ConvTranspose& op) {
  if (site[0].rank() == 3) return w.expand(site, on_two_axes);
  const std::optional<ConvTranspose> plain = explicit_transpose(site);
  if (!plain || site[0].rank() != 4 || op.groups > 1 || plain->window.dilations != Shape{1, 1})
    return w.expand(site, spell_conv_transpose);

  const Shape taps = taps_of(site);
  const Window& window = plain->window;
  Shape added{0, 0, 0, 0};  // To the input's sizes times the strides.
  bool is_same = true;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t excess = taps[axis] - window.strides[axis];
    added[1 + axis] = excess + plain->output_padding[axis] - window.pads_before[axis] - window.pads_after[axis];
    is_same = is_same && added[1 + axis] == 0 && window.pads_before[axis] == std::max<int64_t>(excess, 0) / 2;
  }
  const bool is_valid = window.pads_before == Shape{0, 0} && window.pads_after == Shape{0, 0};
  if (!is_same && !is_valid)
    return w.expand(site, [&](Builder& b, const Node& node) { return cropped_transpose(b, node, *plain); });

  const int64_t filters = added.back() = site[1].dims()[0].number();
  const Handle shape = w.derive(site, [&](Builder& b, const Node& node) {
    const Term sizes = Term(b, node.input(0)).shape();
    return (sizes * sizes.with(b.integers({1, window.strides[0], window.strides[1], 0})) +
            sizes.with(b.integers(added)))
        .to(DType::kInt32);
  })[0];
  Layer layer(w, site);
  // Older kernels skip a fused activation.
  const auto options = schema::CreateTransposeConvOptions(
      w.out, is_same ? schema::Padding::SAME : schema::Padding::VALID, static_cast<int32_t>(window.strides[1]),
      static_cast<int32_t>(window.strides[0]));
  return layer.finish(TRANSPOSE_CONV, {shape, layer.weights({0, 1, 2, 3}), layer.input(0), layer.bias(filters)},
                      options);
}

Handles write_matmul(NodeWriter& w, Site& site, const MatMul& op) {
  constexpr int kMostAxes = 5;
  if (site[1].constant && site[1].rank() == 2 && !site[0].constant) {
    Layer layer(w, site);
    const Handles inputs{layer.input(0), layer.weights(op.transpose_b ? Shape{0, 1} : Shape{1, 0}),
                         layer.bias(site.result().dims().back().number())};
    return layer.finish(FULLY_CONNECTED, inputs,
                        schema::CreateFullyConnectedOptions(w.out, layer.activation(), schema::WeightsFormat::DEFAULT,
                                                            site[0].rank() > 2));
  }
  if (site.has(2)) return w.expand(site, without_bias);
  if (site.result().rank() > kMostAxes) unsupported("products of more than ", kMostAxes, " axes");
  Layer layer(w, site);
  if (site.scaled() != nullptr && !layer.is_signed()) return {};
  return layer.finish(BATCH_MATMUL, {layer.input(0), layer.input(1)},
                      schema::CreateBatchMatMulOptions(w.out, false, op.transpose_b));
}

Handles write_product(NodeWriter& w, Site& site) {
  const Op& core = core_of(site.node.op);
  const auto on_integers = [](const auto* op) { return op != nullptr && op->integers; };
  if (on_integers(core.as<Conv>()) || on_integers(core.as<ConvTranspose>()) || on_integers(core.as<MatMul>())) {
    w.note("products of integers without scales are computed in float32");
    return {};
  }
  if (site.scaled() == nullptr && !is_float(site[0].dtype())) {
    w.note("products of integers without scales are computed in float32");
    return w.expand(site, computed_as(site[0].dtype(), DType::kFloat32));
  }
  if (needs_other_weights(w, site)) return w.expand(site, with_symmetric_weights);
  if (core.is<Conv>()) return write_conv(w, site, *core.as<Conv>());
  return core.is<MatMul>() ? write_matmul(w, site, *core.as<MatMul>())
                           : write_conv_transpose(w, site, *core.as<ConvTranspose>());
}

Handles write_pool(NodeWriter& w, Site& site, const Pool& op) {
  if (site[0].rank() == 3) return w.expand(site, on_two_axes);
  const bool is_dilated = std::ranges::any_of(op.window.dilations, [](int64_t dilation) { return dilation > 1; });
  if (site[0].rank() != 4 || is_dilated || site[0].dtype() == DType::kInt32) return {};
  const std::optional<schema::Padding> padding = padding_of(site);
  const bool is_max = op.kind == Pool::Kind::kMax;
  if (!padding || (padding == schema::Padding::SAME && op.count_padding && !is_max))
    return w.expand(site, without_padding);

  const auto stride = [&](int axis) { return static_cast<int32_t>(op.window.attributes(axis, 1).stride); };
  Layer layer(w, site);
  const Handle x = is_max && site.scaled() == nullptr ? w.operand(site, 0) : layer.input(0);
  // The kernels for integers want a scale, though any will do.
  if (site[0].dtype() != DType::kFloat32 && w.draft.quantization_of(x).scales.empty())
    w.draft.quantization_of(x) = {{1}, {0}};
  const auto options = schema::CreatePool2DOptions(
      w.out, *padding, stride(1), stride(0), static_cast<int32_t>(op.taps[1]), static_cast<int32_t>(op.taps[0]),
      site.scaled() == nullptr ? layer.activation() : schema::Activation::NONE);
  return layer.finish_alike(is_max ? MAX_POOL_2D : AVERAGE_POOL_2D, {x}, options);
}

Handles write_resize(NodeWriter& w, Site& site, const Resize& op) {
  using enum Resize::Coordinates;
  const auto axes_within = [&](int64_t first) {
    return site[0].rank() == 4 &&
           std::ranges::all_of(op.axes, [&](int64_t axis) { return axis == first || axis == first + 1; });
  };
  if (!axes_within(1) && axes_within(2) && site.scaled() == nullptr) {
    return w.expand(site, [&](Builder& b, Node node) {
      Resize moved = op;
      for (int64_t& axis : moved.axes) --axis;
      node.inputs[0] = to_channels_last(b, node.inputs[0]);
      return to_channels_first(b, b.add(moved, node.inputs));
    });
  }
  const bool is_linear = op.mode == Resize::Mode::kLinear;
  if (!axes_within(1) ||
      (site[0].dtype() != DType::kFloat32 && (size_of(site[0].dtype()) > 2 || site[0].dtype() == DType::kBool)))
    return {};
  for (const Resize::Coordinates coordinates : {is_linear ? kHalfPixel : kPixelCenter, kAsymmetric, kAlignCorners}) {
    const bool aligns = coordinates == kAlignCorners;
    if (!samples_alike(
            site, {op.axes, op.mode, coordinates, aligns ? Resize::Rounding::kHalfUp : Resize::Rounding::kFloor, true}))
      continue;
    const Handle size = w.derive(site, [](Builder& b, const Node& node) {
      return Term(b, resized_shape(b, node).ids[0]).slice(0, 1, 3).to(DType::kInt32);
    })[0];
    const bool is_centred = !aligns && coordinates != kAsymmetric;
    Layer layer(w, site);
    return is_linear ? layer.finish_alike(RESIZE_BILINEAR, {layer.input(0), size},
                                          schema::CreateResizeBilinearOptions(w.out, aligns, is_centred))
                     : layer.finish_alike(RESIZE_NEAREST_NEIGHBOR, {w.operand(site, 0), size},
                                          schema::CreateResizeNearestNeighborOptions(w.out, aligns, is_centred));
  }
  return {};
}

Handles write_softmax(NodeWriter& w, Site& site, const Softmax& op) {
  const bool is_last = op.axis == site[0].rank() - 1;
  if (site.scaled() != nullptr && (!is_last || op.log)) return {};
  if (!is_last || (op.log && op.beta != 1)) return w.expand(site, along_last_axis);
  Layer layer(w, site);
  return op.log ? layer.finish(LOG_SOFTMAX, {layer.input(0)})
                : layer.finish(SOFTMAX, {layer.input(0)}, schema::CreateSoftmaxOptions(w.out, op.beta), kProbabilities);
}

Handles write_detection(NodeWriter& w, const Site& site, const DetectBoxes& op) {
  flexbuffers::Builder options;
  options.Map([&] {
    options.Int("max_detections", op.max_detections);
    options.Int("max_classes_per_detection", op.classes_per_box);
    options.Int("detections_per_class", op.max_per_class);
    options.Bool("use_regular_nms", op.suppression == DetectBoxes::Suppression::kWithinClasses);
    options.Float("nms_score_threshold", op.min_score);
    options.Float("nms_iou_threshold", op.max_overlap);
    options.Int("num_classes", op.classes);
    options.Float("y_scale", op.y_scale);
    options.Float("x_scale", op.x_scale);
    options.Float("h_scale", op.height_scale);
    options.Float("w_scale", op.width_scale);
  });
  options.Finish();
  DraftOperator custom{.code = CUSTOM,
                       .inputs = w.exact(site),
                       .custom_name = "TFLite_Detection_PostProcess",
                       .custom_options = {options.GetBuffer().begin(), options.GetBuffer().end()}};
  while (custom.outputs.size() < site.node.outputs.size())
    custom.outputs.push_back(w.tensor(site.result(custom.outputs.size()).type));
  return w.subgraph->operators.emplace_back(std::move(custom)).outputs;
}

// TFLite drops a box whose overlap is at the limit, and fills its list up to the most that it may keep.
Handles write_suppression(NodeWriter& w, const Site& site, const SuppressInList& op) {
  Handles inputs = w.exact(site);
  if (!op.drops_at_limit) {
    inputs[3] = w.derive(site, [](Builder& b, const Node& node) {
      constexpr double kToNextFloat = 1 + 0x1p-23;
      return (Term(b, node.input(3)) * kToNextFloat + double{std::numeric_limits<float>::min()})
          .apply(BinaryKind::kMin, 1.0);
    })[0];
  }
  const std::optional<double> most = site[2].scalar();
  const Handle kept = w.add(NON_MAX_SUPPRESSION_V4, inputs,
                            {DType::kInt32, {most ? Dim(static_cast<int64_t>(*most)) : Dim::unknown()}});
  const Handle count = w.last_operator().outputs.emplace_back(w.tensor({DType::kInt32}));
  const Handle size = w.add_move(RESHAPE, {count, w.list({1})}, {1});
  return {w.add_move(SLICE, {kept, w.list({0}), size}, site.result().dims())};
}

}  // namespace

Handles write_layer(NodeWriter& w, Site& site) {
  if (core_of(site.node.op).is<Conv, ConvTranspose, MatMul>()) return write_product(w, site);
  if (const auto* const op = site.as<Pool>()) return write_pool(w, site, *op);
  if (const auto* const op = site.as<Resize>()) return write_resize(w, site, *op);
  if (const auto* const op = site.as<Softmax>()) return write_softmax(w, site, *op);
  if (const auto* const op = site.as<DetectBoxes>()) return write_detection(w, site, *op);
  if (const auto* const op = site.as<SuppressInList>()) return write_suppression(w, site, *op);
  if (const auto* const op = site.as<Lrn>(); op != nullptr && op->before == op->after && site[0].rank() == 4) {
    const auto options = schema::CreateLocalResponseNormalizationOptions(w.out, static_cast<int32_t>(op->before),
                                                                         op->bias, op->alpha, op->beta);
    return {w.add(LOCAL_RESPONSE_NORMALIZATION, w.exact(site), site.result().type, options)};
  }
  return {};
}

}  // namespace tercel::formats::tflite
