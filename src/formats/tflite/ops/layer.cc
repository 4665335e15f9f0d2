#include "formats/tflite/ops/layer.h"

#include <algorithm>

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum BinaryKind;

ValueId swap_layout(Builder& b, ValueId x, bool time_major) { return time_major ? x : transpose(b, x, {1, 0, 2}); }

ValueId same_sizes(Builder& b, ValueId sizes, ValueId x, int first, int last) {
  return binary(b, kEqual, sizes, sizes_of(b, x, first, last));
}

}  // namespace

int64_t fixed_size(Context& c, size_t index, int rank, int axis) {
  const Dim& size = c.b[c.input_of_rank(index, rank)].dims()[axis];
  if (!size.is_number()) unsupported("weights of an open size");
  require(size.number() > 0, "input ", index, " is empty");
  return size.number();
}

ValueId shaped_input(Context& c, size_t index, const Dims& dims) {
  const ValueId x = c.input(index);
  require(std::ranges::equal(c.b[x].dims(), dims, &Dim::may_be), "expected the shape ", dims, " for input ", index,
          ", got ", c.b[x].dims());
  return x;
}

ValueId typed_input(Context& c, size_t index, DType dtype, const Dims& dims) {
  const ValueId x = shaped_input(c, index, dims);
  if (c.b[x].dtype() != dtype) unsupported(c.b[x].dtype(), " instead of ", dtype, " in input ", index);
  return x;
}

ValueId LayerWeights::as_floats(Builder& b) const {
  return is_hybrid() ? binary(b, kMul, cast(b, values, DType::kFloat32), scales) : values;
}

LayerWeights read_weights(Context& c, size_t index, const Dims& dims) {
  if (!c.is_quantized(index)) return {typed_input(c, index, DType::kFloat32, dims)};
  c.input_affine(index);
  const HybridWeights weights = hybrid_weights(c.b, shaped_input(c, index, dims), c.input_quantization(index));
  return {weights.integers, weights.scales};
}

ValueId Multiplicand::times(const LayerWeights& weights, ValueId bias) {
  Builder& b = scope_.b;
  const ValueId values = scope_.capture(weights.values);
  bias = scope_.capture(bias);
  if (!weights.is_hybrid()) return b.add(MatMul{.transpose_b = true}, {x_, values, bias});
  if (quantized_.integers == kNoValue) quantized_ = quantize_dynamically(b, x_, b[x_].rank() - 1, asymmetric_);
  const ValueId sums = b.add(MatMul{true, IntegerFactors{}}, {quantized_.integers, values});
  const ValueId y = scale_sums(b, sums, quantized_, {values, scope_.capture(weights.scales)});
  return bias != kNoValue ? binary(b, kAdd, y, bias) : y;
}

ValueId activate_cell(Builder& b, schema::Activation activation, ValueId x) {
  if (activation == schema::Activation::TANH) return unary(b, UnaryKind::kTanh, x);
  if (activation != schema::Activation::SIGN_BIT) return activate(b, activation, x);
  // The reciprocal shows the sign of a zero.
  const ValueId signed_sum = binary(b, kAdd, x, unary(b, UnaryKind::kReciprocal, x));
  return cast(b, binary_scalar(b, kLess, signed_sum, 0), b[x].dtype());
}

ValueId read_state(Context& c, size_t index, DType dtype, int64_t size, ValueId x) {
  Builder& b = c.b;
  const ValueId variable = c.input(index);
  const ValueId state = reshape(b, typed_input(c, index, dtype, b[variable].dims()), {-1, size});
  const int axis = b[x].rank() - 2;
  return c.expect(state, same_sizes(b, sizes_of(b, state, 0, 1), x, axis, axis + 1),
                  text("the batch differs from that of the state in input ", index));
}

void write_state(Context& c, size_t index, ValueId state) {
  c.update_variable(index, c.b.add(Reshape{}, {state, c.b.add(ShapeOf{}, {c.input(index)})}));
}

ValueId add_single_step(Context& c, const AddSweep& add_sweep) {
  return squeeze(c.b, add_sweep({unsqueeze(c.b, c.input_of_rank(0, 2), Shape{0})}), Shape{0});
}

ValueId add_one_direction(Context& c, bool time_major, const AddSweep& add_sweep) {
  return swap_layout(c.b, add_sweep({swap_layout(c.b, c.input_of_rank(0, 3), time_major)}), time_major);
}

ValueIds add_both_directions(Context& c, const Directions& directions, const AddSweep& add_sweep) {
  Builder& b = c.b;
  const auto sequence = [&](size_t index) { return swap_layout(b, c.input_of_rank(index, 3), directions.time_major); };
  Sweep forward = {sequence(0)};
  Sweep backward = {.x = forward.x, .backwards = true};
  if (directions.has_auxiliary_weights || c.has_input(directions.auxiliary_input)) {
    const ValueId given = sequence(directions.auxiliary_input);
    const ValueId auxiliary = c.expect(given, same_sizes(b, sizes_of(b, given, 0, 2), forward.x, 0, 2),
                                       "the auxiliary input has other steps or another batch");
    if (directions.has_auxiliary_weights) {
      forward.auxiliary = backward.auxiliary = auxiliary;
    } else {
      backward.x = auxiliary;
    }
  }
  ValueIds results = {add_sweep(forward), add_sweep(backward)};
  if (directions.merge_outputs) results = {concat(b, results, 2)};
  for (ValueId& result : results) result = swap_layout(b, result, directions.time_major);
  return results;
}

}  // namespace tercel::formats::tflite
