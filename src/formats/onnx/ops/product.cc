#include "formats/onnx/ops/product.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/dtype.h"
#include "formats/onnx/graph_reader.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;
using enum DType;

template <class Op>
ir::Op with_factors(Op op, const IntegerFactors& factors) {
  op.integers = factors;
  return op;
}

ir::Op on_integers(const ir::Op& op, const IntegerFactors& factors) {
  if (const auto* conv = op.as<Conv>()) return with_factors(*conv, factors);
  if (const auto* transposed = op.as<ConvTranspose>()) return with_factors(*transposed, factors);
  return with_factors(*op.as<MatMul>(), factors);
}

ValueId centred(Builder& b, ValueId values, ValueId zero, DType dtype) {
  const ValueId wide = cast(b, values, dtype);
  return binary(b, kSub, wide, cast(b, zero, dtype));
}

// The parameters of a list, shaped to go with the channels of `op`'s weights.
ValueId along_filters(Builder& b, const ir::Op& op, ValueId weights, ValueId parameter) {
  const auto* matmul = op.as<MatMul>();
  if (b[parameter].rank() == 0 || (matmul != nullptr && !matmul->transpose_b)) return parameter;
  Shape shape = Shape::filled(b[weights].rank(), 1);
  shape[0] = -1;
  return reshape(b, parameter, shape);
}

// Zero points that are not constant can't be attributes, and are subtracted by operators of their own.
ValueId add_sums(Builder& b, const ir::Op& op, const Product& product, ValueId bias, ValueId size) {
  ValueId x = product.x.values;
  ValueId weights = product.weights.values;
  require(size_of(b[x].dtype()) == 1 && size_of(b[weights].dtype()) == 1, "expected factors of 8 bits, got ",
          b[x].dtype(), " and ", b[weights].dtype());
  const auto* matmul = op.as<MatMul>();
  const bool channels_last = matmul != nullptr && !matmul->transpose_b;
  IntegerFactors factors;
  ValueId weight_zero = product.weights.zero;
  if (const Tensor zeros = constant_contents(b, weight_zero); zeros && b[weight_zero].rank() <= 1 && zeros.size() > 0) {
    factors.weight_zeros = to_vector<int32_t>(zeros);
    if (std::ranges::min(factors.weight_zeros) == std::ranges::max(factors.weight_zeros)) {
      factors.weight_zeros.resize(1);
    }
  } else {
    weight_zero = along_filters(b, op, weights, weight_zero);
    weights = centred(b, weights, weight_zero, kInt16);
  }

  if (const std::optional<double> zero = b[product.x.zero].scalar()) {
    factors.x_zero = static_cast<int32_t>(*zero);
  } else if (channels_last && b[weights].constant && b[weights].rank() == 2) {
    // (x - zero) w = x w - zero * (the sums of w's columns), which keeps both factors in 8 bits.
    const ValueId sums = b.add(on_integers(op, factors), {x, weights, bias});
    const ValueId columns = reduce(b, Reduce::Kind::kSum, centred(b, weights, weight_zero, kInt32), Shape{0}, false);
    return binary(b, kSub, sums, binary(b, kMul, cast(b, product.x.zero, kInt32), columns));
  } else {
    x = centred(b, x, product.x.zero, kInt16);
  }
  return b.add(on_integers(op, factors), {x, weights, bias, size});
}

Requantize requantize_to(DType to, const std::vector<float>& multipliers, double zero) {
  return {to,
          {.arithmetic = Rescale::Arithmetic::kFloatTiesToEven,
           .multipliers = {multipliers.begin(), multipliers.end()},
           .output_zero = static_cast<int32_t>(zero),
           .low = range_of(to).low,
           .high = range_of(to).high}};
}

ValueId requantize(Builder& b, ValueId sums, ValueId scale, const Quantized& result) {
  const DType to = b[result.zero].dtype();
  const ValueId multiplier = binary(b, kDiv, scale, result.scale);
  const Tensor multipliers = constant_contents(b, multiplier);
  const std::optional<double> zero = b[result.zero].scalar();
  if (multipliers && multipliers.size() > 0 && b[multiplier].rank() <= 1 && zero) {
    return b.add(requantize_to(to, to_vector<float>(multipliers), *zero), {sums});
  }
  const ValueId steps = binary(b, kMul, cast(b, sums, kFloat32), multiplier);
  return b.add(Quantize{to}, {steps, b.scalar(kFloat32, 1), result.zero});
}

ValueId on_reals(Builder& b, const ir::Op& op, const Product& product) {
  const auto& [x, weights, bias, result] = product;
  const auto aligned = [&](ValueId parameter) { return along_filters(b, op, weights.values, parameter); };
  ValueIds operands{b.add(Dequantize{}, {x.values, x.scale, x.zero}),
                    b.add(Dequantize{}, {weights.values, aligned(weights.scale), aligned(weights.zero)}), bias};
  if (bias != kNoValue) {
    operands[2] = b.add(Dequantize{}, {bias, binary(b, kMul, x.scale, weights.scale), b.scalar(b[bias].dtype(), 0)});
  }
  const bool has_list = bias == kNoValue || b[bias].rank() == 1;
  const ValueId y =
      has_list ? b.add(op, operands) : binary(b, kAdd, b.add(op, {operands[0], operands[1]}), operands[2]);
  return b.add(Quantize{b[result.zero].dtype()}, {y, result.scale, result.zero});
}

bool is_per_tensor(const Builder& b, const Quantized& x) { return b[x.scale].rank() == 0 && b[x.zero].rank() == 0; }

// The 8-bit integers that `x` was dequantized from, after any transposes and reshapes that it has had since.
std::optional<Quantized> integers_of(Context& c, ValueId x, int moves_left = 4) {
  if (const Quantized* found = c.scope().dequantized_from(x)) {
    return size_of(c.b[found->values].dtype()) == 1 ? std::optional(*found) : std::nullopt;
  }
  const Node* move = c.b.producer(x);
  if (move == nullptr || moves_left == 0 || !move->op.is<Transpose, Reshape>()) return std::nullopt;
  std::optional<Quantized> source = integers_of(c, move->input(0), moves_left - 1);
  if (!source) return std::nullopt;
  if (!is_per_tensor(c.b, *source)) {
    const auto* transpose = move->op.as<Transpose>();
    if (transpose == nullptr) return std::nullopt;
    source->axis = static_cast<int>(inverse_permutation(transpose->permutation)[source->axis]);
  }
  source->values = c.b.add(move->op, {source->values, move->input(1)});
  return source;
}

// The int32 that `bias` was dequantized from, if they count in the same units as the sums.
ValueId integer_bias(Context& c, ValueId bias, const std::vector<float>& units) {
  const Quantized* source = c.scope().dequantized_from(bias);
  if (source == nullptr || c.b[source->values].dtype() != kInt32 || c.b[source->values].rank() != 1) return kNoValue;
  const Tensor scales = constant_contents(c.b, source->scale);
  const Tensor zeros = constant_contents(c.b, source->zero);
  if (!scales || !zeros || to_vector<float>(scales) != units) return kNoValue;
  return std::ranges::all_of(to_vector<int32_t>(zeros), std::logical_not()) ? source->values : kNoValue;
}

// A product's sums, as a float value has them, and the nodes in between.
struct Tail {
  const Node* product;
  ValueId scale;
  std::vector<const Node*> steps;  // In order.
};

bool is_binary(const Node& node, BinaryKind kind) { return node.op.is<Binary>() && node.op.as<Binary>()->kind == kind; }

std::optional<Tail> tail_of(const Builder& b, ValueId x) {
  constexpr size_t kMaxSteps = 8;
  std::vector<const Node*> steps;
  for (const Node* node = b.producer(x); node != nullptr && steps.size() <= kMaxSteps;) {
    if (is_binary(*node, kMul)) {
      const Node* widening = b.producer(node->input(0));
      const Node* product = widening != nullptr && widening->op.is<Cast>() ? b.producer(widening->input(0)) : nullptr;
      // A model that spells out the scaling itself has asked for its rounding.
      if (product == nullptr || product->origin != node->origin || !product->op.is<Conv, ConvTranspose, MatMul>())
        break;
      return Tail{product, node->input(1), std::move(steps)};
    }
    const auto* unary = node->op.as<Unary>();
    const bool adds = is_binary(*node, kAdd);
    if (!adds && !node->op.is<Transpose, Reshape>() && (unary == nullptr || unary->kind != UnaryKind::kClamp)) break;
    steps.insert(steps.begin(), node);
    node = b.producer(node->input(adds && constant_contents(b, node->input(0)) ? 1 : 0));
  }
  return std::nullopt;
}

// Takes the steps of a tail, one after the other, into the product's bias and the bounds of its result.
class Fusion {
 public:
  Fusion(Context& c, const Tail& tail, std::vector<float> units, float scale, Requantize requantize)
      : c_(c),
        product_(*tail.product),
        units_(std::move(units)),
        scale_(scale),
        requantize_(std::move(requantize)),
        bias_(product_.input(2)),
        channel_axis_(c.b[product_.output()].rank() - 1) {}

  bool take(const Node& step) {
    if (const auto* clamp = step.op.as<Unary>()) return take_clamp(*clamp);
    if (step.op.is<Binary>()) return take_bias(step);
    moves_.push_back(&step);
    if (channel_axis_ < 0) return true;
    if (const auto* transpose = step.op.as<Transpose>()) {
      channel_axis_ = static_cast<int>(inverse_permutation(transpose->permutation)[channel_axis_]);
    } else {
      const Value& result = c_.b[step.output()];
      const bool stays_last =
          channel_axis_ == c_.b[step.input(0)].rank() - 1 && result.rank() > 0 && result.dims().back().is(channels());
      channel_axis_ = stays_last ? result.rank() - 1 : -1;
    }
    return true;
  }

  ValueId finish() {
    ValueId y = product_.output();
    if (bias_ != product_.input(2)) {
      y = c_.b.add(product_.op, {product_.input(0), product_.input(1), bias_, product_.input(3)});
    }
    y = c_.b.add(requantize_, {y});
    for (const Node* move : moves_) y = c_.b.add(move->op, {y, move->input(1)});
    return y;
  }

 private:
  const Dim& channels() const { return c_.b[product_.output()].dims().back(); }

  bool take_clamp(const Unary& clamp) {
    if (!(clamp.alpha <= clamp.beta) || scale_ < 0) return false;
    Rescale& rescale = requantize_.rescale;
    const auto quantized = [&](double x) {
      const IntegerRange range = range_of(requantize_.to);
      const int64_t steps = round_to_integer(static_cast<float>(x) / scale_, Ties::kToEven);
      return static_cast<int32_t>(std::clamp<int64_t>(steps + rescale.output_zero, range.low, range.high));
    };
    for (int32_t* bound : {&rescale.low, &rescale.high}) {
      *bound = std::clamp(*bound, quantized(clamp.alpha), quantized(clamp.beta));
    }
    is_clamped_ = true;
    return true;
  }

  bool take_bias(const Node& add) {
    const size_t side = constant_contents(c_.b, add.input(0)) ? 0 : 1;
    const ValueId addend = add.input(side);
    const Tensor contents = constant_contents(c_.b, addend);
    const int lacking = c_.b[add.input(1 - side)].rank() - c_.b[addend].rank();
    if (!contents || is_clamped_ || lacking < 0 || !channels().is_number()) return false;
    for (int axis = 0; axis < c_.b[addend].rank(); ++axis) {
      const Dim& size = c_.b[addend].dims()[axis];
      const bool spans_channels = lacking + axis == channel_axis_ && size.is(channels());
      if (!size.is(1) && !spans_channels) return false;
    }
    ValueId integers = channels().is(std::ssize(contents)) ? integer_bias(c_, addend, units_) : kNoValue;
    if (integers == kNoValue) integers = rounded_to_units(to_vector<float>(contents));
    if (integers == kNoValue) return false;
    bias_ = bias_ == kNoValue ? integers : binary(c_.b, kAdd, bias_, integers);
    return true;
  }

  // Nothing if the sums might overflow, or their units are too coarse for the result's.
  ValueId rounded_to_units(const std::vector<float>& reals) {
    constexpr float kLimit = 0x1p29F;
    std::vector<int32_t> integers(channels().number());
    for (size_t i = 0; i < integers.size(); ++i) {
      const float unit = units_[i % units_.size()];
      const float count = reals[i % reals.size()] / unit;
      if (!(std::abs(count) < kLimit) || std::abs(unit) > std::abs(scale_)) return kNoValue;
      integers[i] = static_cast<int32_t>(round_to_integer(count, Ties::kToEven));
    }
    return c_.b.constant(Tensor::of({std::ssize(integers)}, integers));
  }

  Context& c_;
  const Node& product_;
  std::vector<float> units_;  // What 1 stands for in the sums: of all channels, or of each.
  float scale_;
  Requantize requantize_;
  ValueId bias_;
  int channel_axis_;  // Negative once a reshape has lost it.
  bool is_clamped_ = false;
  std::vector<const Node*> moves_;
};

}  // namespace

Product product_of(Context& c, ValueId x, ValueId weights, ValueId bias, int channel_axis) {
  const Product plain{{x}, {weights}, bias};
  if (c.reader.keeps_scales) return plain;
  const std::optional<Quantized> left = integers_of(c, x);
  const std::optional<Quantized> right = left ? integers_of(c, weights) : std::nullopt;
  if (!left || !right || !is_per_tensor(c.b, *left)) return plain;
  if (!is_per_tensor(c.b, *right) && right->axis != channel_axis) return plain;
  Product product{*left, *right, bias};
  if (bias == kNoValue) return product;
  if (c.b[bias].dtype() != kFloat32 || c.b[bias].rank() != 1) return plain;
  if (const Tensor units = constant_contents(c.b, binary(c.b, kMul, left->scale, right->scale))) {
    const ValueId integers = integer_bias(c, bias, to_vector<float>(units));
    if (integers != kNoValue) product.bias = integers;
  }
  return product;
}

ValueId add_product(Context& c, const ir::Op& op, Product product, ValueId size) {
  Builder& b = c.b;
  if (c.reader.keeps_scales && product.result.scale != kNoValue) return on_reals(b, op, product);
  const ValueId bias = product.bias;
  if (product.x.zero == kNoValue) return b.add(op, {product.x.values, product.weights.values, bias, size});
  const bool adds_floats = bias != kNoValue && is_float(b[bias].dtype());
  const bool adds_list = bias != kNoValue && !adds_floats && b[bias].rank() == 1;
  ValueId sums = add_sums(b, op, product, adds_list ? bias : kNoValue, size);
  if (bias != kNoValue && !adds_floats && !adds_list) sums = binary(b, kAdd, sums, bias);
  if (product.x.scale == kNoValue) return sums;

  const ValueId scale = binary(b, kMul, product.x.scale, product.weights.scale);
  if (product.result.scale != kNoValue) {
    require(!adds_floats, "expected a bias of int32");
    return requantize(b, sums, scale, product.result);
  }
  const ValueId y = binary(b, kMul, cast(b, sums, kFloat32), scale);
  return adds_floats ? binary(b, kAdd, y, bias) : y;
}

ValueId requantize_product(Context& c, ValueId x, const Quantized& to) {
  const std::optional<double> scale = c.b[to.scale].scalar();
  const std::optional<double> zero = c.b[to.zero].scalar();
  if (!scale || !zero || c.b[x].dtype() != kFloat32) return kNoValue;
  const std::optional<Tail> tail = tail_of(c.b, x);
  if (!tail || c.b[tail->scale].rank() > 1) return kNoValue;
  const Tensor units = constant_contents(c.b, tail->scale);
  if (!units || units.size() == 0) return kNoValue;

  std::vector<float> multipliers = to_vector<float>(units);
  for (float& multiplier : multipliers) {
    multiplier /= static_cast<float>(*scale);
    if (!std::isfinite(multiplier)) return kNoValue;
  }
  Fusion fusion(c, *tail, to_vector<float>(units), static_cast<float>(*scale),
                requantize_to(c.b[to.zero].dtype(), multipliers, *zero));
  const bool fits = std::ranges::all_of(tail->steps, [&](const Node* step) { return fusion.take(*step); });
  return fits ? fusion.finish() : kNoValue;
}

}  // namespace tercel::formats::onnx
