// To and from quantized integers, and the operators on them that are defined in floats.
#include "formats/onnx/ops/quantization.h"

#include <cmath>

#include "base/arithmetic.h"
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/product.h"
#include "formats/onnx/tensors.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;
using enum DType;

ValueId scalar_if_single(Builder& b, ValueId x) {
  return b[x].rank() > 0 && b[x].type.is_static() && b[x].type.size() == 1 ? reshape(b, x, {}) : x;
}

bool may_match(const Dims& a, const Dims& b) { return std::ranges::equal(a, b, &Dim::may_be); }

struct Subject {
  std::string_view name;
  DType dtype;  // For a result, only if it has no zero point.
  bool is_result = false;
};

Quantized read_parameters(Context& c, const Subject& subject, size_t scale, size_t zero) {
  Quantized x;
  const std::string name = in_quotes(subject.name);
  x.zero = c.has_input(zero) ? scalar_if_single(c.b, subject.is_result ? c.input(zero) : c.unpacked_input(zero))
                             : c.b.scalar(subject.dtype, 0);
  const DType dtype = c.b[x.zero].dtype();
  require(subject.is_result || dtype == subject.dtype, name, " is ", subject.dtype, ", but its zero point ", dtype);
  require(is_integer(dtype) && size_of(dtype) <= 4, name, " can't be quantized as ", dtype);
  if (scale == kNoInput) return x;

  x.scale = scalar_if_single(c.b, c.float_input(scale));
  require(c.b[x.zero].rank() == 0 || c.b[x.scale].rank() == 0 || may_match(c.b[x.zero].dims(), c.b[x.scale].dims()),
          name, " has scales of shape ", c.b[x.scale].dims(), ", but zero points of shape ", c.b[x.zero].dims());
  if (const Tensor scales = constant_contents(c.b, x.scale)) {
    for (const float value : to_vector<float>(scales)) {
      require(std::isfinite(value) && (value != 0 || !subject.is_result), name, " has the scale ", value);
    }
  }
  return x;
}

void check_count(const Builder& b, const Quantized& x, std::string_view name, const Dim& count, int max_rank = 1) {
  for (const auto& [id, what] : {std::pair(x.scale, " scales"), std::pair(x.zero, " zero points")}) {
    if (id == kNoValue || b[id].rank() == 0) continue;
    require(b[id].rank() <= max_rank, in_quotes(name), " has", what, " of shape ", b[id].dims());
    require(b[id].dims().back().may_be(count), in_quotes(name), " has ", b[id].dims().back(), what, ", expected 1",
            count.is(1) ? "" : text(" or ", count));
  }
}

// A parameter for each block of `x` along `axis`, repeated for each element.
ValueId expand_blocks(Builder& b, ValueId parameter, ValueId x, int axis, int64_t block, std::string_view name) {
  Dims blocks = b[x].dims();
  blocks[axis] = blocks[axis].is_number() ? divide_up(blocks[axis].number(), std::min(block, kMaxElements)) : Dim();
  require(may_match(b[parameter].dims(), blocks), in_quotes(name), " has scales of shape ", b[parameter].dims(),
          ", expected ", blocks);
  const ValueId positions = b.add(Range{}, {b.integers({0}), sizes_of(b, x, axis, axis + 1), b.integers({1})});
  return b.add(Gather{axis}, {parameter, binary(b, kDiv, positions, b.integers({block}))});
}

// Sets `q.axis` from the attributes, and returns the parameters in shapes that broadcast to x's.
Quantized align_with(Context& c, Quantized& q, ValueId x, std::string_view name) {
  const int64_t axis = c.integer("axis", 1);
  const int64_t block = c.integer("block_size", 0);
  require(block >= 0, "the block size is ", block);
  Quantized aligned = q;
  for (ValueId* parameter : {&aligned.scale, &aligned.zero}) {
    if (c.b[*parameter].rank() == 0) continue;
    q.axis = normalize_axis(axis, c.b[x].rank());
    if (block > 0) {
      *parameter = expand_blocks(c.b, *parameter, x, q.axis, block, name);
      continue;
    }
    check_count(c.b, q, name, c.b[x].dims()[q.axis]);
    Shape shape = Shape::filled(c.b[x].rank() - q.axis, 1);
    shape[0] = -1;
    *parameter = reshape(c.b, *parameter, shape);
  }
  return aligned;
}

DType type_attribute(Context& c, std::string_view name, DType fallback) {
  const int64_t data_type = c.integer(name, 0);
  return data_type == 0 ? fallback : to_dtype(data_type);
}

ValueId quantize(Builder& b, ValueId x, const Quantized& to, DType precision) {
  x = cast(b, x, precision);
  const ValueId scale = cast(b, to.scale, precision);
  const Quantize op{b[to.zero].dtype()};
  if (precision == kFloat32) return b.add(op, {x, scale, to.zero});
  return b.add(op, {binary(b, kDiv, x, scale), b.scalar(precision, 1), to.zero});
}

ValueId lower_quantize(Context& c) {
  const ValueId x = c.input(0);
  c.ignore({"saturate"});  // It is for 8-bit floats.
  Quantized y = read_parameters(c, {c.output_name(0), type_attribute(c, "output_dtype", kUInt8), true}, 1, 2);
  const DType to = c.b[y.zero].dtype();
  require(type_attribute(c, "output_dtype", to) == to, "the output_dtype is not the zero point's ", to);
  const DType precision = type_attribute(c, "precision", c.b[y.scale].dtype());
  const Quantized aligned = align_with(c, y, x, c.output_name(0));
  if (precision == kFloat32) y.values = requantize_product(c, x, y);
  if (y.values == kNoValue) y.values = quantize(c.b, x, aligned, precision);
  if (c.integer("block_size", 0) == 0) declare_quantization(c.b, y);
  return y.values;
}

ValueId lower_dequantize(Context& c) {
  const ValueId values = c.unpacked_input(0);
  Quantized x = read_parameters(c, {c.input_name(0), c.b[values].dtype()}, 1, 2);
  x.values = values;
  const DType to = type_attribute(c, "output_dtype", c.b[x.scale].dtype());
  const Quantized aligned = align_with(c, x, values, c.input_name(0));
  const ValueId scale = c.b[x.scale].dtype() == to ? aligned.scale : cast(c.b, aligned.scale, kFloat32);
  const ValueId y = cast(c.b, c.b.add(Dequantize{}, {values, scale, aligned.zero}), to);
  if (c.integer("block_size", 0) == 0) {
    declare_quantization(c.b, x);
    if (to == kFloat32 && c.b[x.scale].dtype() == kFloat32) c.scope().note_dequantized(y, x);
  }
  return y;
}

ValueIds lower_dynamic_quantize(Context& c) {
  const Quantized y = quantize_dynamically(c.b, c.float_input(0));
  return {y.values, y.scale, y.zero};
}

template <BinaryKind kKind>
ValueId lower_quantized_binary(Context& c) {
  const ValueId left = dequantized_input(c, 0);
  const ValueId right = dequantized_input(c, 3);
  return quantized_result(c, binary(c.b, kKind, left, right), 6, c.b[c.input(0)].dtype());
}

template <class Function>
ValueId in_floats(Context& c, Function&& function) {
  const ValueId y = function(dequantized_input(c, 0));
  return quantized_result(c, y, 3, c.b[c.input(0)].dtype());
}

ValueId lower_sigmoid(Context& c) {
  return in_floats(c, [&](ValueId x) { return unary(c.b, UnaryKind::kSigmoid, x); });
}

ValueId lower_quantized_leaky_relu(Context& c) {
  return in_floats(c, [&](ValueId x) { return unary(c.b, UnaryKind::kLeakyRelu, x, c.real("alpha", 0.01F)); });
}

// The attribute "opset" says which Softmax is meant: before 13, that over all axes from `axis` on.
ValueId lower_quantized_softmax(Context& c) {
  return in_floats(c, [&](ValueId x) {
    const int axis = c.axis(x, -1);
    if (c.attribute<int64_t>("opset") >= 13 || axis == c.b[x].rank() - 1) return c.b.add(Softmax{axis}, {x});
    const ValueId rows = c.b.add(Softmax{1}, {flatten(c.b, x, axis)});
    return reshape_to(c.b, rows, {c.b.add(ShapeOf{}, {x})});
  });
}

ValueId lower_quantized_concat(Context& c) {
  ValueIds parts{dequantized_input(c, 2)};
  for (size_t i = 5; i < c.input_count(); i += 3) parts.push_back(dequantized_input(c, i));
  const int axis = normalize_axis(c.attribute<int64_t>("axis"), c.b[parts[0]].rank());
  return quantized_result(c, concat(c.b, parts, axis), 0, c.b[c.input(2)].dtype());
}

constexpr Lowering kQuantizationLowerings[] = {
    {"DequantizeLinear", lower_dequantize},
    {"DynamicQuantizeLinear", lower_dynamic_quantize},
    {"QuantizeLinear", lower_quantize},
    {"DequantizeLinear", lower_dequantize, 1, kMicrosoftDomain},
    {"QLinearAdd", lower_quantized_binary<kAdd>, 1, kMicrosoftDomain},
    {"QLinearConcat", lower_quantized_concat, 1, kMicrosoftDomain},
    {"QLinearLeakyRelu", lower_quantized_leaky_relu, 1, kMicrosoftDomain},
    {"QLinearMul", lower_quantized_binary<kMul>, 1, kMicrosoftDomain},
    {"QLinearSigmoid", lower_sigmoid, 1, kMicrosoftDomain},
    {"QLinearSoftmax", lower_quantized_softmax, 1, kMicrosoftDomain},
    {"QuantizeLinear", lower_quantize, 1, kMicrosoftDomain},
};

}  // namespace

Lowerings quantization_lowerings() { return kQuantizationLowerings; }

Quantized quantized_input(Context& c, size_t values, size_t scale, size_t zero) {
  const ValueId integers = c.input(values);
  Quantized x = read_parameters(c, {c.input_name(values), c.b[integers].dtype()}, scale, zero);
  x.values = integers;
  if (x.scale == kNoValue) return x;
  x.scale = cast(c.b, x.scale, kFloat32);
  if (c.b[x.scale].rank() == 0) declare_quantization(c.b, x);
  return x;
}

Quantized result_parameters(Context& c, size_t scale, DType fallback) {
  Quantized y = read_parameters(c, {c.output_name(0), fallback, true}, scale, scale + 1);
  check_count(c.b, y, c.output_name(0), 1);
  y.scale = cast(c.b, y.scale, kFloat32);
  return y;
}

void check_count(const Builder& b, const Quantized& x, const Dim& count, int max_rank) {
  check_count(b, x, b[x.values].name, count, max_rank);
}

void declare_quantization(Builder& b, const Quantized& x) {
  if (b[x.values].constant || b[x.values].quantization) return;
  const Tensor scales = constant_contents(b, x.scale);
  const Tensor zeros = constant_contents(b, x.zero);
  if (!scales || !zeros || zeros.size() == 0 || zeros.size() > scales.size()) return;
  Quantization quantization{to_vector<float>(scales), to_vector<int32_t>(zeros), x.axis};
  const int32_t first = quantization.zero_points[0];
  quantization.zero_points.resize(scales.size(), first);
  b.set_quantization(x.values, std::move(quantization));
}

ValueId dequantized_input(Context& c, size_t first) {
  const Quantized x = quantized_input(c, first);
  check_count(c.b, x, 1);
  return c.b.add(Dequantize{}, {x.values, x.scale, x.zero});
}

ValueId quantized_result(Context& c, ValueId y, size_t scale, DType fallback) {
  Quantized result = result_parameters(c, scale, fallback);
  result.values = quantize(c.b, y, result, kFloat32);
  declare_quantization(c.b, result);
  return result.values;
}

Quantized quantize_dynamically(Builder& b, ValueId x) {
  const auto extreme = [&](Reduce::Kind over_all, BinaryKind with_zero) {
    return binary_scalar(b, with_zero, reduce(b, over_all, x, axes_from(0, b[x]), false), 0);
  };
  const ValueId low = extreme(Reduce::Kind::kMin, kMin);
  const ValueId range = binary(b, kSub, extreme(Reduce::Kind::kMax, kMax), low);
  Quantized y;
  y.scale = b.add(Select{},
                  {binary_scalar(b, kEqual, range, 0), b.scalar(b[x].dtype(), 1), binary_scalar(b, kDiv, range, 255)});
  const ValueId depth = unary(b, UnaryKind::kNeg, low);
  y.zero = b.add(Quantize{kUInt8}, {depth, y.scale, b.scalar(kUInt8, 0)});
  y.values = b.add(Quantize{kUInt8}, {x, y.scale, y.zero});
  return y;
}

}  // namespace tercel::formats::onnx
