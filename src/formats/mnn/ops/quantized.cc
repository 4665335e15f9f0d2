// The operators on uint8 that came from TFLite, with its arithmetic. Their scales and zero points are in their tables.
// Most also have a form that came from TensorFlow, which is in ranged.cc.
#include <cmath>
#include <limits>

#include "formats/common/fixed_arithmetic.h"
#include "formats/common/reals.h"
#include "formats/mnn/lowering.h"
#include "formats/mnn/ops/image.h"
#include "formats/mnn/ops/int8.h"
#include "formats/mnn/ops/ranged.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;

ValueId bytes(const Context& c, ValueId x) {
  if (c.b[x].dtype() != DType::kUInt8) unsupported(c.b[x].dtype(), " tensors");
  return x;
}

Affine checked_affine(float scale, int32_t zero, DType dtype = DType::kUInt8) {
  require(std::isfinite(scale) && scale >= 0, "it has the scale ", scale);
  require(zero >= range_of(dtype).low && zero <= range_of(dtype).high, "its zero point ", zero,
          " is outside the range of ", dtype);
  return {scale, zero};
}

Affine affine_of(const schema::Affine* table, DType dtype = DType::kUInt8) {
  const schema::Affine& affine = Context::required(table, "scale and zero point");
  return checked_affine(affine.scale(), affine.zero_point(), dtype);
}

IntegerRange bounds_of(schema::Activation activation, Affine result) {
  switch (activation) {
    using enum schema::Activation;
    case Relu: return {result.zero, 255};
    case Relu1: return integers_between(-1, 1, DType::kUInt8, result);
    case Relu6: return integers_between(0, 6, DType::kUInt8, result);
    // Both TFLite and MNN only fuse what is a clamp, and skip the others.
    case None:
    case Tanh:
    case SignBit:
    case Sigmoid: return {0, 255};
  }
  unsupported("the fused activation ", static_cast<int>(activation));
}

ValueId clamped(Builder& b, ValueId x, IntegerRange bounds) {
  require(bounds.low <= bounds.high, "can't clamp from ", bounds.low, " to ", bounds.high);
  return bounds.low <= 0 && bounds.high >= 255 ? x : unary(b, UnaryKind::kClamp, x, bounds.low, bounds.high);
}

ValueId reals(Builder& b, ValueId x, Affine affine) { return to_reals(b, x, {{affine.scale}, {affine.zero}}); }

ValueId from_reals(Builder& b, ValueId x, Affine to, IntegerRange bounds) {
  if (bounds.low > 0 || bounds.high < 255) {
    x = unary(b, UnaryKind::kClamp, x, (bounds.low - to.zero) * double{to.scale},
              (bounds.high - to.zero) * double{to.scale});
  }
  return formats::to_integers(b, x, DType::kUInt8, {{to.scale}, {to.zero}});
}

ValueId dequantize(Context& c) {
  if (ranged::has_ranges(c)) return ranged::dequantize(c);
  const ValueId x = c.input(0);
  const DType dtype = c.b[x].dtype();
  const Affine from = affine_of(c.parameters<schema::Dequantize>().input(), dtype);
  return c.b.add(ir::Dequantize{}, {x, c.b.scalar(DType::kFloat32, from.scale), c.b.scalar(dtype, from.zero)});
}

// [height, width, inputs of a group, outputs]. A depthwise filter may also come as [height, width, groups, multiplier].
ValueId filter_of(Context& c, const schema::TfQuantizedConv2D& table, bool is_depthwise) {
  if (c.input_count() == 6) {
    const ValueId filter = c.input_of_rank(1, 4);
    return is_depthwise ? reshape_to(c.b, filter, {sizes_of(c.b, filter, 0, 2), c.b.integers({1, -1})}) : filter;
  }
  const schema::ConvShape& shape = *table.common();
  const int64_t count = items(table.weight()).size();
  require(shape.kernel_y() > 0 && shape.kernel_x() > 0 && shape.output_count() > 0 && count > 0, "it has no weights");
  const int64_t each = count / shape.kernel_y() / shape.kernel_x();
  const int64_t filters = is_depthwise ? std::max<int64_t>(each, 1) : shape.output_count();
  return c.b.constant(c.constants.of(table.weight(), {shape.kernel_y(), shape.kernel_x(), each / filters, filters}));
}

}  // namespace

// The table's multiplier, shift and bounds are left over from the converter: MNN derives them from the scales.
ValueIds quantized_convolution(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::TfQuantizedConv2D>();
  const schema::ConvShape& shape = Context::required(table.common(), "window");
  const bool is_depthwise = c.op.type() != schema::OpType::TfQuantizedConv2D;
  const ValueId weights = transpose(b, filter_of(c, table, is_depthwise), {3, 0, 1, 2});
  const Dim filters = b[weights].dims()[0];
  const Dim channels = b[c.input_of_rank(0, 4)].dims()[has_channels_last(c.layout(0)) ? 3 : 1];
  if (!filters.is_number()) unsupported("weights of an open size");
  Conv conv{to_window(shape), shape.group()};
  if (is_depthwise) {
    conv.groups = channels.is_number() ? channels.number() : filters.number() / std::max(table.depth_multiplier(), 1);
  }
  if (ranged::has_ranges(c)) return ranged::convolve(c, conv, weights);

  const Affine from = affine_of(table.input());
  const Affine filter = affine_of(table.filter());
  const Affine to = affine_of(table.output());
  const bool has_bias = items(table.bias()).size() > 0;
  const ValueId bias = has_bias ? b.constant(c.constants.of(table.bias(), {filters.number()})) : kNoValue;
  const ValueId x = bytes(c, c.channels_last_input(0));
  if (c.reading.keeps_scales) {
    const ValueId y = b.add(conv, {reals(b, x, from), reals(b, weights, filter),
                                   has_bias ? reals(b, bias, {from.scale * filter.scale, 0}) : kNoValue});
    return {c.from_channels_last(from_reals(b, y, to, bounds_of(table.activation(), to)))};
  }
  conv.integers = IntegerFactors{.x_zero = from.zero, .weight_zeros = {filter.zero}};
  const ValueId sums = b.add(conv, {x, weights, bias});
  const double multiplier = static_cast<double>(from.scale * filter.scale) / to.scale;
  const Requantize narrow{DType::kUInt8, rescale(0, multiplier, to.zero, bounds_of(table.activation(), to))};
  return {c.from_channels_last(b.add(narrow, {sums}))};
}

namespace {

// The converter leaves the second operand in another layout than the first.
ValueIds add(Context& c) {
  if (ranged::has_ranges(c)) return ranged::add(c);
  const auto& table = c.parameters<schema::QuantizedAdd>();
  const Affine to = affine_of(table.output());
  const Affine left = affine_of(table.input0());
  const Affine right = affine_of(table.input1());
  const IntegerRange bounds = bounds_of(table.activation(), to);
  const ValueIds terms{bytes(c, c.input(0)), bytes(c, in_layout(c.b, c.operand(1), c.layout(0)))};
  if (!c.reading.keeps_scales)
    return {c.b.add(fixed_sum(BinaryKind::kAdd, DType::kUInt8, left, right, to, bounds), terms)};
  const ValueId sum = c.b.add(Binary{BinaryKind::kAdd}, {reals(c.b, terms[0], left), reals(c.b, terms[1], right)});
  return {from_reals(c.b, sum, to, bounds)};
}

template <class Parameters, Pool::Kind kKind>
ValueIds pool(Context& c) {
  const auto& table = c.parameters<Parameters>();
  Pool op{kKind, {table.kernel_y(), table.kernel_x()}, {.strides = {table.stride_y(), table.stride_x()}}};
  switch (table.padding()) {
    case schema::Padding::CAFFE: op.window.pads_before = op.window.pads_after = {table.pad_y(), table.pad_x()}; break;
    case schema::Padding::SAME: op.window.padding = Padding::kSameUpper; break;
    case schema::Padding::VALID: break;
    default: unsupported("the padding ", static_cast<int>(table.padding()));
  }
  const ValueId x = c.channels_last_input(0);
  if (ranged::has_ranges(c)) {
    const ValueId y = kKind == Pool::Kind::kAverage ? ranged::average(c.b, op, x) : c.b.add(op, {x});
    return ranged::with_input_range(c, c.from_channels_last(y));
  }
  const bool has_bounds = table.activation_min() != 0 || table.activation_max() != 0;
  const IntegerRange bounds{table.activation_min(), has_bounds ? table.activation_max() : 255};
  return {c.from_channels_last(clamped(c.b, c.b.add(op, {bytes(c, x)}), bounds))};
}

Operands concatenate(Context& c) {
  if (ranged::has_ranges(c)) {
    const ValueIds results = ranged::concatenate(c);
    return {{results[0], c.layout(c.input_count() % 3)}, {results[1]}, {results[2]}};
  }
  const auto& table = c.parameters<schema::QuantizedConcat>();
  const Affine to = affine_of(table.output());
  const size_t count = c.input_count();
  require(items(table.scales()).size() == count && items(table.zero_points()).size() == count, "expected ", count,
          " scales and zero points");
  const int axis = normalize_axis(table.axis(), c.b[c.input(0)].rank());
  ValueIds parts;
  for (uint32_t i = 0; i < count; ++i) {
    const Affine from = checked_affine(table.scales()->Get(i), table.zero_points()->Get(i));
    const ValueId part = bytes(c, in_layout(c.b, c.operand(i), c.layout(0)));
    parts.push_back(from.scale == to.scale && from.zero == to.zero ? part : c.b.add(rescaling_table(from, to), {part}));
  }
  return {{clamped(c.b, concat(c.b, parts, axis), bounds_of(table.activation(), to)), c.layout(0)}};
}

ValueId logistic(Context& c) {
  const auto& table = c.parameters<schema::QuantizedLogistic>();
  const Table sigmoid = rounded_table(DType::kUInt8, affine_of(table.input()), affine_of(table.output()),
                                      [](float x) { return 1 / (1 + std::exp(-x)); });
  return c.b.add(sigmoid, {bytes(c, c.input(0))});
}

ValueId uint8_softmax(Context& c) {
  const auto& table = c.parameters<schema::QuantizedSoftmax>();
  require(std::isfinite(table.beta()) && table.beta() >= 0, "it has the beta ", table.beta());
  const float scale = checked_affine(table.input_scale(), 0).scale;
  const bool is_packed = c.layout(0) == Layout::NC4HW4;
  ValueId y = bytes(c, is_packed ? c.channels_last_input(0) : c.input(0));
  if (c.reading.keeps_scales) {
    y = c.b.add(Softmax{c.b[y].rank() - 1, table.beta()}, {reals(c.b, y, {scale, 0})});
    y = from_reals(c.b, y, {0x1p-8F, 0}, range_of(DType::kUInt8));
  } else {
    y = c.b.add(FixedSoftmax{DType::kUInt8, exponentials_of(scale, table.beta()).exponentials}, {y});
  }
  return is_packed ? c.from_channels_last(y) : y;
}

// The shape is the second input, or else the table's.
ValueIds reshape_bytes(Context& c) {
  const ValueId shape = c.input_count() % 2 == 0
                            ? c.list_input(1)
                            : c.b.integers(to_integers(c.parameters<schema::QuantizedReshape>().dims()));
  const ValueId y = reshape_to(c.b, c.input(0), {shape});
  return ranged::has_ranges(c) ? ranged::with_input_range(c, y) : ValueIds{y};
}

using Type = schema::OpType;

constexpr Lowering kQuantizedLowerings[] = {
    {schema::OpType::Dequantize, dequantize},
    {Type::QuantizedAdd, add},
    {Type::QuantizedAvgPool, pool<schema::QuantizedAvgPool, Pool::Kind::kAverage>},
    {Type::QuantizedConcat, concatenate},
    {Type::QuantizedDepthwiseConv2D, quantized_convolution},
    {Type::QuantizedLogistic, logistic},
    {Type::QuantizedMaxPool, pool<schema::QuantizedMaxPool, Pool::Kind::kMax>},
    {Type::QuantizedReshape, reshape_bytes},
    {Type::QuantizedSoftmax, uint8_softmax},
    {Type::TfQuantizedConv2D, quantized_convolution},
};

}  // namespace

Lowerings quantized_lowerings() { return kQuantizedLowerings; }

}  // namespace tercel::formats::mnn
