#include "formats/mnn/ops/int8.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "formats/common/reals.h"
#include "formats/mnn/lowering.h"
#include "formats/mnn/ops/image.h"
#include "formats/mnn/weights.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;
using enum DType;

using Floats = std::vector<float>;

Floats to_floats(const flatbuffers::Vector<float>* list) { return {items(list).begin(), items(list).end()}; }

template <class T>
ValueId list_of(Builder& b, const std::vector<T>& values) {
  return b.constant(Tensor::of({std::ssize(values)}, values));
}

template <class T>
bool all_equal(const std::vector<T>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

// One number, or one for each channel of x, shaped to broadcast over it. Old files repeat the one for each channel.
ValueId per_channel(Builder& b, const Floats& values, const Operand& x) {
  require(!values.empty(), "it has no scales");
  if (all_equal(values)) return b.scalar(kFloat32, values[0]);
  const int rank = b[x.value].rank();
  const int axis = has_channels_last(x.layout) || rank < 2 ? rank - 1 : 1;
  require(rank > 0 && b[x.value].dims()[axis].may_be(std::ssize(values)), values.size(),
          " scales don't suit the shape ", b[x.value].dims());
  std::vector<int64_t> shape(rank - axis, 1);
  shape[0] = std::ssize(values);
  return b.constant(Tensor::of(shape, values));
}

Floats zeros_of(const schema::QuantizedFloatParam& table) {
  return items(table.float_zeros()).size() > 0 ? to_floats(table.float_zeros())
                                               : Floats{static_cast<float>(table.zero_point())};
}

IntegerRange clamp_of(const schema::QuantizedFloatParam& table) {
  require(table.clamp_min() <= table.clamp_max(), "can't clamp from ", int{table.clamp_min()}, " to ",
          int{table.clamp_max()});
  return {table.clamp_min(), table.clamp_max()};
}

// The table has the reciprocals of the scales, and its zero point is added before the rounding.
ValueId float_to_int8(Context& c) {
  const auto& table = c.parameters<schema::QuantizedFloatParam>();
  const Operand& x = c.operand(0);
  ValueId steps = binary(c.b, kMul, x.value, per_channel(c.b, to_floats(table.tensor_scale()), x));
  const ValueId zero = per_channel(c.b, zeros_of(table), x);
  if (c.b[zero].scalar() != 0.0) steps = binary(c.b, kAdd, steps, zero);
  return quantized(c.b, steps, {.bounds = clamp_of(table)});
}

// The converter has taken 128 from the zero point of a uint8 tensor.
ValueId int8_to_reals(Builder& b, const schema::QuantizedFloatParam& table, const Operand& x) {
  const DType dtype = b[x.value].dtype();
  require(dtype == kInt8 || dtype == kUInt8, "expected integers of 8 bits, got ", dtype);
  const ValueId scale = per_channel(b, to_floats(table.tensor_scale()), x);
  Floats zeros = zeros_of(table);
  for (float& zero : zeros) zero += dtype == kUInt8 ? 128 : 0;
  const ValueId zero = per_channel(b, zeros, x);
  const auto fits = [range = range_of(dtype)](double z) {
    return z == std::round(z) && z >= range.low && z <= range.high;
  };
  if (std::ranges::all_of(zeros, fits)) return b.add(Dequantize{}, {x.value, scale, cast(b, zero, dtype)});
  return binary(b, kMul, binary(b, kSub, cast(b, x.value, kFloat32), zero), scale);
}

ValueId int8_to_float(Context& c) {
  return int8_to_reals(c.b, c.parameters<schema::QuantizedFloatParam>(), c.operand(0));
}

// It adds, whatever its kind, and rounds towards zero.
ValueId int8_eltwise(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::EltwiseInt8>();
  require(c.input_count() == 2, "expected 2 inputs, got ", c.input_count());
  const Operand second{in_layout(b, c.operand(1), c.layout(0)), c.layout(0)};
  const ValueId left = int8_to_reals(b, Context::required(table.input0(), "scales"), c.operand(0));
  const ValueId sum = binary(b, kAdd, left, int8_to_reals(b, Context::required(table.input1(), "scales"), second));
  const Floats multipliers = to_floats(Context::required(table.output(), "scales").tensor_scale());
  const ValueId steps = binary(b, kMul, sum, per_channel(b, multipliers, c.operand(0)));
  return cast(b, unary(b, UnaryKind::kClamp, steps, -127, 127), kInt8);
}

// (x) -> (int8, scale [1], zero point as float [1]). Unlike ONNX's, the range need not hold zero.
ValueIds dynamic_quantize(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const ValueId flat = reshape(b, x, {-1});
  const ValueId min = reduce(b, Reduce::Kind::kMin, flat, Shape{0}, false);
  const ValueId spread = binary(b, kSub, reduce(b, Reduce::Kind::kMax, flat, Shape{0}, false), min);
  const ValueId width = b.add(Select{}, {binary_scalar(b, kEqual, spread, 0), b.scalar(kFloat32, 1), spread});
  const ValueId below =
      b.add(Quantize{kInt32, Ties::kAway}, {binary_scalar(b, kMul, min, -255), width, b.scalar(kInt32, 0)});
  const ValueId zero = binary_scalar(b, kSub, cast(b, below, kFloat32), 128);
  const ValueId steps = binary(b, kAdd, binary(b, kMul, x, binary(b, kDiv, b.scalar(kFloat32, 255), width)), zero);
  return {quantized(b, steps, {}), reshape(b, binary_scalar(b, kDiv, width, 255), {1}), reshape(b, zero, {1})};
}

// One convolution of int8, with its channels last.
class Int8Convolution {
 public:
  Int8Convolution(Context& c, ValueId x, Affine from, const Steps& to)
      : c_(c),
        b_(c.b),
        table_(c.parameters<schema::Convolution2D>()),
        shape_(Context::required(table_.common(), "window")),
        old_(table_.symmetric() != nullptr ? *table_.symmetric() : empty_table<schema::QuantizedFloatParam>()),
        x_(x),
        from_(from),
        to_(to) {
    if (shape_.relu() || shape_.relu6()) to_.bounds.low = std::min(to.affine.zero, to.bounds.high);
  }

  bool gives_floats() const { return to_dtype(old_.output_type()) == kFloat32; }

  ValueId add() {
    if (old_.bias() != nullptr && old_.scale() != nullptr) return with_multipliers();
    require(from_.scale > 0 && (to_.affine.scale > 0 || gives_floats()), "its input or its result has no scale");
    const WeightFields fields = fields_of(table_);
    const bool is_plain =
        old_.weight() != nullptr && table_.encoded() != nullptr && table_.encoded()->buffer() == nullptr;
    const ScaledIntegers weights = is_plain ? ScaledIntegers{plain_weights(), to_floats(table_.encoded()->alpha())}
                                            : integer_weights(c_.constants, fields);
    take_weights(weights.integers);
    const Constants::Ptr stored_bias = float_bias(c_.constants, fields);
    const Floats bias = stored_bias ? to_vector<float>(stored_bias->load()) : Floats(count_);
    require(bias.size() == count_, "expected ", count_, " biases, got ", bias.size());

    if (weights.scales.size() != count_ || !take_offsets(weights)) {
      const ValueId reals = to_filters(c_, shape_, x_, float_weights(c_.constants, fields)).weights;
      return from_reals(
          b_.add(Conv{conv_.window, conv_.groups}, {dequantized(b_, x_, from_), reals, list_of(b_, bias)}));
    }
    Floats units = weights.scales;
    for (float& unit : units) unit *= from_.scale;
    if (c_.reading.keeps_scales) return on_reals(from_.scale, weights.scales, list_of(b_, bias));
    // A bias can only join the sums if their units are finer than the result's.
    if (gives_floats() || std::ranges::any_of(units, [&](float unit) { return std::abs(unit) > to_.affine.scale; })) {
      return from_reals(binary(b_, kAdd, scaled(sums(kNoValue), units), list_of(b_, bias)));
    }
    const bool is_depthwise =
        c_.op.type() == schema::OpType::ConvolutionDepthwise || c_.op.type() == schema::OpType::DepthwiseConvInt8;
    return is_depthwise ? with_truncated_bias(weights.scales, bias) : with_rounded_bias(units, bias);
  }

 private:
  Constants::Ptr plain_weights() const { return c_.constants.of(old_.weight(), {items(old_.weight()).size()}); }

  void take_weights(const Constants::Ptr& list) {
    const Filters filters = to_filters(c_, shape_, x_, list);
    weights_ = filters.weights;
    count_ = b_[weights_].dims()[0].number();
    conv_ = {to_window(shape_), filters.groups, IntegerFactors{.x_zero = from_.zero}};
  }

  // As zero points, if they are whole steps.
  bool take_offsets(const ScaledIntegers& weights) {
    std::vector<int32_t> zeros;
    for (size_t i = 0; i < weights.offsets.size(); ++i) {
      const float zero = -weights.offsets[i] / weights.scales[i];
      const bool is_step = std::abs(zero - std::round(zero)) < 1e-3F && zero > -128.5F && zero < 127.5F;
      if (!is_step) return false;
      zeros.push_back(static_cast<int32_t>(std::lround(zero)));
    }
    if (!zeros.empty()) conv_.integers->weight_zeros = all_equal(zeros) ? std::vector{zeros[0]} : zeros;
    return true;
  }

  ValueId sums(ValueId bias) const { return b_.add(conv_, {x_, weights_, bias}); }

  ValueId scaled(ValueId sums, const Floats& units) const {
    return binary(b_, kMul, cast(b_, sums, kFloat32), list_of(b_, units));
  }

  ValueId narrowed(ValueId bias, const Floats& multipliers, int32_t zero) const {
    Rescale arithmetic = rescale(0, 1, zero, to_.bounds);
    arithmetic.arithmetic = Rescale::Arithmetic::kFloatTiesAway;
    arithmetic.multipliers.assign(multipliers.begin(), multipliers.end());
    return b_.add(Requantize{kInt8, arithmetic}, {sums(bias)});
  }

  ValueId from_reals(ValueId y) const {
    if (!gives_floats()) return quantized(b_, y, to_);
    if (!shape_.relu() && !shape_.relu6()) return y;
    return unary(b_, UnaryKind::kClamp, y, 0, shape_.relu6() ? 6 : std::numeric_limits<double>::infinity());
  }

  ValueId on_reals(float x_scale, const Floats& scales, ValueId bias) const {
    Quantization filters{scales};
    for (size_t i = 0; i < count_; ++i) filters.zero_points.push_back(conv_.integers->weight_zero(i));
    const ValueIds operands{dequantized(b_, x_, {x_scale, from_.zero}), to_reals(b_, weights_, filters), bias};
    return from_reals(b_.add(Conv{conv_.window, conv_.groups}, operands));
  }

  // The first generation. Its bias holds the share of both zero points, which the IR's sums of centred factors lack.
  ValueId with_multipliers() {
    take_weights(old_.weight() != nullptr ? plain_weights()
                                          : integer_weights(c_.constants, fields_of(table_)).integers);
    const Floats multipliers = to_floats(old_.scale());
    require(multipliers.size() == count_, "expected ", count_, " scales, got ", multipliers.size());
    ValueId bias = b_.constant(c_.constants.of(old_.bias(), {static_cast<int64_t>(count_)}));
    if (from_.zero != 0) {
      const ValueId totals = reduce(b_, Reduce::Kind::kSum, cast(b_, weights_, kInt32), Shape{1, 2, 3}, false);
      bias = binary(b_, kAdd, bias, binary_scalar(b_, kMul, totals, from_.zero));
    }
    if (c_.reading.keeps_scales) {
      to_.affine = {};
      return on_reals(1, multipliers, to_reals(b_, bias, {multipliers, std::vector<int32_t>(count_)}));
    }
    return gives_floats() ? from_reals(scaled(sums(bias), multipliers)) : narrowed(bias, multipliers, 0);
  }

  // MNN's depthwise kernel takes both the bias and the result's zero point into the sums.
  ValueId with_truncated_bias(const Floats& scales, const Floats& bias) const {
    const auto truncated = [](float x) { return round_to_integer(std::trunc(x), Ties::kAway); };
    Floats multipliers;
    std::vector<int32_t> counts;
    for (size_t i = 0; i < count_; ++i) {
      const float scale = std::abs(scales[i]) < 1e-6F ? 1e-6F : scales[i];
      multipliers.push_back(scale * (from_.scale / to_.affine.scale));
      const int64_t count = truncated(bias[i] / (from_.scale * scale)) +
                            truncated(static_cast<float>(to_.affine.zero) / multipliers.back());
      counts.push_back(static_cast<int32_t>(std::clamp<int64_t>(count, -kMostBias, kMostBias)));
    }
    return narrowed(list_of(b_, counts), multipliers, 0);
  }

  // A filter that training has all but switched off has units too fine to count its bias in, and gets coarser ones.
  ValueId with_rounded_bias(const Floats& units, const Floats& bias) {
    Floats multipliers;
    Floats shrinkage;
    std::vector<int32_t> counts;
    for (size_t i = 0; i < count_; ++i) {
      require(std::isfinite(bias[i]), "it has the bias ", bias[i]);
      const float finest = std::max(std::abs(bias[i]) / kMostBias, std::numeric_limits<float>::min());
      const float unit = std::abs(units[i]) < finest ? finest : units[i];
      multipliers.push_back(unit / to_.affine.scale);
      shrinkage.push_back(units[i] / unit);
      counts.push_back(static_cast<int32_t>(round_to_integer(bias[i] / unit, Ties::kAway)));
    }
    if (shrinkage != Floats(count_, 1)) {
      const auto by_filter = [&](const auto& values) { return reshape(b_, list_of(b_, values), {-1, 1, 1, 1}); };
      const ValueId zeros = cast(b_, by_filter(conv_.integers->weight_zeros), kInt8);
      const ValueId shrunk = b_.add(Dequantize{}, {weights_, by_filter(shrinkage), zeros});
      weights_ = b_.add(Quantize{kInt8}, {shrunk, b_.scalar(kFloat32, 1), zeros});
    }
    return narrowed(list_of(b_, counts), multipliers, to_.affine.zero);
  }

  static constexpr int32_t kMostBias = 1 << 30;

  Context& c_;
  Builder& b_;
  const schema::Convolution2D& table_;
  const schema::ConvShape& shape_;
  const schema::QuantizedFloatParam& old_;
  ValueId x_;
  Affine from_;
  Steps to_;
  Conv conv_;
  ValueId weights_ = kNoValue;
  size_t count_ = 0;  // Of filters.
};

// Where its tensors have no scales of their own.
ValueIds int8_convolution(Context& c) {
  if (c.find_parameters<schema::TfQuantizedConv2D>() != nullptr) return quantized_convolution(c);
  const auto& table = c.parameters<schema::Convolution2D>();
  const auto& zeros = table.symmetric() != nullptr ? *table.symmetric() : empty_table<schema::QuantizedFloatParam>();
  const auto& scales = table.encoded() != nullptr ? *table.encoded() : empty_table<schema::EncodedWeights>();
  require(!is_float(c.b[c.input(0)].dtype()) || scales.scale_in() > 0, "its input has no scale");
  return {int8_convolution(c, {{scales.scale_in(), zeros.zero_point()}},
                           {{scales.scale_out(), zeros.output_zero_point()}, clamp_of(zeros)})};
}

using Type = schema::OpType;

constexpr Lowering kInt8Lowerings[] = {
    {Type::ConvInt8, int8_convolution},     {Type::DepthwiseConvInt8, int8_convolution},
    {Type::DynamicQuant, dynamic_quantize}, {Type::EltwiseInt8, int8_eltwise},
    {Type::FloatToInt8, float_to_int8},     {Type::Int8ToFloat, int8_to_float},
};

}  // namespace

ValueId quantized(Builder& b, ValueId x, const Steps& steps) {
  const auto [scale, zero] = steps.affine;
  if (steps.bounds.low > -128 || steps.bounds.high < 127) {
    x = unary(b, UnaryKind::kClamp, x, (steps.bounds.low - zero) * double{scale},
              (steps.bounds.high - zero) * double{scale});
  }
  return b.add(Quantize{kInt8, Ties::kAway}, {x, b.scalar(kFloat32, scale), b.scalar(kInt8, zero)});
}

ValueId dequantized(Builder& b, ValueId x, Affine affine) {
  return b.add(ir::Dequantize{}, {x, b.scalar(kFloat32, affine.scale), b.scalar(kInt8, affine.zero)});
}

ValueId int8_convolution(Context& c, const Steps& from, const Steps& to) {
  const bool takes_floats = is_float(c.b[c.input(0)].dtype());
  const ValueId x = takes_floats ? quantized(c.b, image_input(c), from) : image_input(c);
  require(c.b[x].dtype() == kInt8, "expected int8, got ", c.b[x].dtype());
  Int8Convolution int8_convolution(c, x, from.affine, to);
  const ValueId y = int8_convolution.add();
  return image_result(c, takes_floats && !int8_convolution.gives_floats() ? dequantized(c.b, y, to.affine) : y);
}

Lowerings int8_lowerings() { return kInt8Lowerings; }

}  // namespace tercel::formats::mnn
