// The operators on uint8 that have TFLite's arithmetic. MNN's default build leaves them out, so only a model that has
// come from them is written with them: it then keeps its exact results.
#include "base/tensor_access.h"
#include "formats/mnn/writer/nodes.h"
#include "formats/writing/weights.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using namespace writing;
using schema::Activation;
using schema::ModelFormat;

int32_t to_int32(int64_t number) { return static_cast<int32_t>(number); }

flatbuffers::Offset<schema::Affine> affine_table(NodeWriter& w, Affine affine) {
  return schema::CreateAffine(w.file(), affine.zero, affine.scale);
}

std::optional<Activation> activation_of(const Scaled& scaled) {
  const auto is_between = [&](float low, float high) {
    const IntegerRange range = integers_between(low, high, DType::kUInt8, scaled.result);
    return range.low == scaled.bounds.low && range.high == scaled.bounds.high;
  };
  if (!scaled.clamps()) return Activation::None;
  if (scaled.bounds.low == scaled.result.zero && scaled.bounds.high == 255) return Activation::Relu;
  if (is_between(0, 6)) return Activation::Relu6;
  return is_between(-1, 1) ? std::optional(Activation::Relu1) : std::nullopt;
}

std::optional<schema::Padding> padding_of(const Site& site) {
  if (!site.has_channels_first() || site[0].rank() != 4) return std::nullopt;
  if (is_valid_padding(site)) return schema::Padding::VALID;
  return is_same_padding(site) ? std::optional(schema::Padding::SAME) : std::nullopt;
}

// The weights are [height, width, C, O].
Handles write_uint8_conv(NodeWriter& w, const Site& site, const Conv& op, Activation activation) {
  const Scaled& scaled = *site.scaled();
  const std::optional<schema::Padding> padding = padding_of(site);
  if (!padding || !site[1].constant || site[1].dtype() != DType::kUInt8 || scaled.operands[1].scales.size() != 1)
    return {};
  const Shape shape = site[1].type.shape();
  const bool is_depthwise = op.groups > 1;
  if (is_depthwise && shape[1] != 1) return {};

  const auto [window, taps] = Plane(op.window, taps_of(site));
  const auto common =
      schema::CreateConvShape(w.file(), 0, 0, to_int32(taps[1]), to_int32(taps[0]), to_int32(window.strides[1]),
                              to_int32(window.strides[0]), to_int32(window.dilations[1]), to_int32(window.dilations[0]),
                              *padding, to_int32(op.groups), to_int32(shape[0]), to_int32(shape[1] * op.groups));
  const auto weights = w.draft().elements<uint8_t>(transposed(site.contents(1), {2, 3, 1, 0}));
  const auto bias = w.draft().elements<int32_t>(site.has(2) ? site.contents(2) : Tensor(DType::kInt32, {shape[0]}));
  const std::array affines{affine_table(w, {scaled.affine(0).scale * scaled.affine(1).scale, 0}),
                           affine_table(w, scaled.affine(1)), affine_table(w, scaled.affine(0)),
                           affine_table(w, scaled.result)};
  const DraftTable table = schema::CreateTfQuantizedConv2D(
      w.file(), bias, true, common, weights, activation, 0, scaled.bounds.high, scaled.bounds.low, 0, affines[0],
      is_depthwise ? to_int32(shape[0] / op.groups) : 0, affines[1], affines[2], ModelFormat::TFLITE, affines[3]);
  const OpType type = is_depthwise ? OpType::QuantizedDepthwiseConv2D : OpType::TfQuantizedConv2D;
  return {w.add(type, {w.in_form(site, 0, Form::kPackedBytes)}, table, Form::kPackedBytes)};
}

Handles write_sum(NodeWriter& w, const Site& site, Activation activation) {
  const Scaled& scaled = *site.scaled();
  if (site[1].dtype() != DType::kUInt8 || site[0].rank() != site[1].rank()) return {};
  const Form form = site[0].rank() == 4 ? Form::kPackedBytes : Form::kBytes;
  const std::array affines{affine_table(w, scaled.affine(0)), affine_table(w, scaled.affine(1)),
                           affine_table(w, scaled.result)};
  const DraftTable table = schema::CreateQuantizedAdd(w.file(), activation, affines[0], affines[1], affines[2]);
  return {w.add(OpType::QuantizedAdd, {w.in_form(site, 0, form), w.in_form(site, 1, form)}, table, form)};
}

Handles write_uint8_softmax(NodeWriter& w, const Site& site, const Softmax& op) {
  const Scaled& scaled = *site.scaled();
  if (op.log || op.axis != site[0].rank() - 1 || scaled.clamps() || scaled.result.scale != 0x1p-8F ||
      scaled.result.zero != 0)
    return {};
  const DraftTable table = schema::CreateQuantizedSoftmax(w.file(), op.beta, scaled.affine(0).scale);
  return {w.add(OpType::QuantizedSoftmax, {w.in_form(site, 0, Form::kBytes)}, table, Form::kBytes)};
}

// A maximum is exact on floats as well.
Handles write_average(NodeWriter& w, const Site& site, const Pool& op) {
  const std::optional<schema::Padding> padding = padding_of(site);
  if (!padding || op.kind != Pool::Kind::kAverage || op.count_padding) return {};
  const auto [window, taps] = Plane(op.window, op.taps);
  if (window.dilations != Shape{1, 1}) return {};
  const DraftTable table = schema::CreateQuantizedAvgPool(
      w.file(), to_int32(taps[1]), to_int32(taps[0]), ModelFormat::TFLITE, 255, 0, *padding, 0, 0,
      to_int32(window.strides[1]), to_int32(window.strides[0]), schema::DataType::QUINT8);
  return {w.add(OpType::QuantizedAvgPool, {w.in_form(site, 0, Form::kPackedBytes)}, table, Form::kPackedBytes)};
}

}  // namespace

Handles write_legacy_uint8(NodeWriter& w, Site& site) {
  if (!w.is_from_mnn() || !site.has(0) || site[0].dtype() != DType::kUInt8 || site.result().dtype() != DType::kUInt8)
    return {};
  if (site.scaled() == nullptr)
    return site.as<Pool>() != nullptr ? write_average(w, site, *site.as<Pool>()) : Handles();
  const std::optional<Activation> activation = activation_of(*site.scaled());
  if (!activation) return {};
  if (const auto* const op = site.as<Conv>()) return write_uint8_conv(w, site, *op, *activation);
  if (const auto* const op = site.as<Softmax>()) return write_uint8_softmax(w, site, *op);
  const auto* const binary = site.as<Binary>();
  return binary != nullptr && binary->kind == BinaryKind::kAdd ? write_sum(w, site, *activation) : Handles();
}

}  // namespace tercel::formats::mnn
