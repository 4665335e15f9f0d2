// Floats with a fused activation, and the same operators on quantized tensors.
#include "formats/tflite/quantization.h"
#include "formats/tflite/writer/nodes.h"
#include "formats/writing/weights.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using namespace writing;
using enum schema::Builtin;
using schema::Activation;

// The versions that brought int8 to an operator.
int int8_version(schema::Builtin code) {
  switch (code) {
    case CONV_2D:
    case DEPTHWISE_CONV_2D:
    case TRANSPOSE_CONV: return 3;
    case FULLY_CONNECTED: return 5;
    case HARD_SWISH:
    case PRELU: return 1;
    default: return 2;
  }
}

// uint8 stays only where all of the operator is such already.
bool stays_unsigned(NodeWriter& w, const Site& site) {
  const Scaled& scaled = *site.scaled();
  for (size_t i = 0; i < site.size(); ++i) {
    const size_t scales = scaled.operands[i].scales.size();
    if (scales == 0 || site[i].dtype() == DType::kInt32) continue;
    const DType held = site[i].constant ? site[i].dtype() : w.type_of(w.operand(site, i)).dtype;
    if (held != DType::kUInt8 || scales > 1) return false;
  }
  return scaled.to == DType::kUInt8;
}

}  // namespace

std::optional<Activation> as_activation(const Unary& clamp) {
  if (clamp.alpha == 0 && clamp.beta >= std::numeric_limits<float>::max()) return Activation::RELU;
  if (clamp.alpha == 0 && clamp.beta == 6) return Activation::RELU6;
  return clamp.alpha == -1 && clamp.beta == 1 ? std::optional(Activation::RELU_N1_TO_1) : std::nullopt;
}

Layer::Layer(NodeWriter& w, Site& site) : w_(w), site_(site), scaled_(site.scaled()) {
  if (scaled_ != nullptr) held_ = stays_unsigned(w, site) ? DType::kUInt8 : DType::kInt8;
}

Affine Layer::in_held_type(Affine affine, DType given) const {
  return {affine.scale, affine.zero + range_of(held_).low - range_of(given).low};
}

Handle Layer::input(size_t index) {
  if (scaled_ == nullptr) return w_.exact(site_, index);
  const DType dtype = site_[index].dtype();
  if (const Tensor contents = site_.contents(index)) {
    std::vector<int32_t> integers = to_vector<int32_t>(contents);
    for (int32_t& integer : integers) integer = in_held_type({1, integer}, dtype).zero;
    return w_.with_meaning(w_.constant(tensor_from(held_, contents.shape(), integers)), dtype,
                           scaled_->operands[index]);
  }
  return w_.held_as(w_.with_meaning(w_.operand(site_, index), dtype, scaled_->operands[index]), held_);
}

Handle Layer::weights(const Shape& order) {
  const Tensor contents = site_.contents(1);
  if (!contents)
    return w_.derive(site_, [&](Builder& b, const Node& node) { return transpose(b, node.input(1), order); })[0];
  const auto axis = static_cast<int>(inverse_permutation(order)[0]);
  // XNNPACK reads a bias as float16 if the weights are, whatever it is.
  const Tensor bias = site_.contents(2);
  const bool may_be_half = !site_.has(2) || (bias && as_halves(bias, w_.storage));
  const Tensor ordered = transposed(contents, order);
  const Handle weights =
      may_be_half || w_.storage == WeightStorage::kInt8 ? w_.weights(ordered, axis) : w_.constant(ordered);
  has_halves_ = w_.draft.tensors[weights].buffer == 0 && w_.storage != WeightStorage::kInt8;
  w_.suggest_name(weights, site_[1].name);
  if (scaled_ != nullptr) (w_.draft.quantization_of(weights) = scaled_->operands[1]).axis = axis;
  return weights;
}

Handle Layer::bias(int64_t count) {
  const Tensor contents =
      site_.has(2) ? site_.contents(2) : Tensor(scaled_ != nullptr ? DType::kInt32 : DType::kFloat32, {count});
  if (has_halves_) return w_.widened({converted(contents, DType::kFloat16)}, 0);
  const Handle bias = site_.has(2) ? w_.operand(site_, 2) : w_.constant(contents);
  if (scaled_ == nullptr) return bias;
  std::vector<float> units = scaled_->operands[1].scales;
  for (float& unit : units) unit *= scaled_->affine(0).scale;
  return w_.with_meaning(bias, DType::kInt32, {units, std::vector<int32_t>(units.size())});
}

Activation Layer::activation() {
  if (scaled_ == nullptr) {
    const std::optional<Activation> fused =
        site_.next_clamp() != nullptr ? as_activation(*site_.next_clamp()) : std::nullopt;
    if (fused) site_.absorb_clamp();
    return fused.value_or(Activation::NONE);
  }
  for (const Activation fused : {Activation::NONE, Activation::RELU, Activation::RELU6, Activation::RELU_N1_TO_1}) {
    const IntegerRange range = activation_range(fused, scaled_->to, scaled_->result);
    is_clamped_ = range.low == scaled_->bounds.low && range.high == scaled_->bounds.high;
    if (is_clamped_) return fused;
  }
  return Activation::NONE;
}

Handles Layer::finish(schema::Builtin code, Handles inputs, Options options, std::optional<Affine> own) {
  if (scaled_ == nullptr) return {w_.add(code, std::move(inputs), site_.result().type, options)};
  const Handle y = w_.add(code, std::move(inputs), {held_, site_.result().dims()}, options);
  if (held_ == DType::kInt8) w_.last_operator().version = int8_version(code);
  w_.draft.quantization_of(y) =
      to_quantization(own ? in_held_type(*own, DType::kInt8) : in_held_type(scaled_->result, scaled_->to));
  return {rescaled(y)};
}

Handles Layer::finish_alike(schema::Builtin code, Handles inputs, Options options) {
  const Handle y = w_.add_move(code, std::move(inputs), site_.result().dims(), options);
  return {scaled_ != nullptr ? rescaled(y) : y};
}

Handle Layer::rescaled(Handle x) {
  const Quantization wanted = to_quantization(in_held_type(scaled_->result, scaled_->to));
  const Dims dims = w_.type_of(x).dims;
  if (w_.type_of(x).dtype != held_ || w_.draft.quantization_of(x) != wanted) {
    x = w_.add(QUANTIZE, {x}, {held_, dims});
    w_.draft.quantization_of(x) = wanted;
  }
  if (is_clamped_) return x;
  const auto bounded = [&](schema::Builtin code, int32_t bound) {
    const Handle limit = w_.constant(tensor_from(held_, {}, std::vector{in_held_type({1, bound}, scaled_->to).zero}));
    w_.draft.share_quantization(x, limit);
    return w_.add_move(code, {x, limit}, dims);
  };
  if (scaled_->bounds.low > range_of(scaled_->to).low) x = bounded(MAXIMUM, scaled_->bounds.low);
  return scaled_->bounds.high < range_of(scaled_->to).high ? bounded(MINIMUM, scaled_->bounds.high) : x;
}

}  // namespace tercel::formats::tflite
