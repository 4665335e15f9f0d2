// The stateless operators that Circle adds to TFLite's.
#include "formats/tflite/lowering.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;
using enum BinaryKind;

// x over the root of its mean square along `axes`.
ValueId normalized(Builder& b, ValueId x, const Shape& axes, float epsilon) {
  const ValueId mean_square = reduce(b, Reduce::Kind::kMean, binary(b, kMul, x, x), axes, true);
  return binary(b, kDiv, x, unary(b, UnaryKind::kSqrt, binary_scalar(b, kAdd, mean_square, epsilon)));
}

// x times input 1, plus input 2 if there is one. Each is a list of one number, or of one for each index of `axis`.
ValueId scaled_and_shifted(Context& c, ValueId x, int axis) {
  Builder& b = c.b;
  const int rank = b[x].rank() - axis;
  const auto along_axis = [&](size_t index) {
    const ValueId list = c.input_of_rank(index, 1);
    const Dim& size = b[list].dims()[0];
    require(size.is(1) || size.may_be(b[x].dims()[axis]), "expected 1 or ", b[x].dims()[axis], " numbers in input ",
            index, ", got ", size);
    return rank == 1 ? list : unsqueeze(b, list, identity_permutation(rank).slice(1, rank));
  };
  const ValueId scaled = binary(b, kMul, x, along_axis(1));
  return c.has_input(2) ? binary(b, kAdd, scaled, along_axis(2)) : scaled;
}

// (x, gamma, beta). An image is [N, H, W, C], but a sequence is [N, C, length].
ValueId lower_instance_norm(Context& c) {
  Builder& b = c.b;
  const auto& options = c.options<schema::InstanceNormOptions>();
  const bool is_sequence = b[c.input(0)].rank() == 3;
  const ValueId x = c.input_of_rank(0, is_sequence ? 3 : 4);
  const Shape axes = is_sequence ? Shape{2} : Shape{1, 2};
  const ValueId centred = binary(b, kSub, x, reduce(b, Reduce::Kind::kMean, x, axes, true));
  return c.activate(options,
                    scaled_and_shifted(c, normalized(b, centred, axes, options.epsilon()), is_sequence ? 1 : 3));
}

// (x, gamma), and in early files a beta.
ValueId lower_rms_norm(Context& c) {
  const ValueId x = c.input(0);
  const int axis = normalize_axis(-1, c.b[x].rank());
  return scaled_and_shifted(c, normalized(c.b, x, {axis}, c.options<schema::RmsNormOptions>().epsilon()), axis);
}

// (x [batch, heads, positions, depth], sines, cosines). Element i of a head turns together with element i + depth / 2.
ValueId lower_rope(Context& c) {
  Builder& b = c.b;
  const schema::RotaryMode mode = c.options<schema::RoPEOptions>().mode();
  // Circle names this mode, but has nothing that defines it.
  if (mode == schema::RotaryMode::GPT_J) unsupported("the mode GPT_J");
  require(mode == schema::RotaryMode::GPT_NEOX, "there is no mode number ", static_cast<int>(mode));
  const ValueId x = c.input_of_rank(0, 4);
  const ValueId half = binary_scalar(b, kDiv, sizes_of(b, x, 3, 4), 2);
  const ValueIds halves = split(b, x, 3, concat(b, {half, half}));
  const ValueId turned = concat(b, {unary(b, UnaryKind::kNeg, halves[1]), halves[0]}, 3);
  const ValueId kept = binary(b, kMul, x, c.input(2));
  return binary(b, kAdd, kept, binary(b, kMul, turned, c.input(1)));
}

constexpr Lowering kCircleLowerings[] = {
    {INSTANCE_NORM, 3, lower_instance_norm, Elements::kFloat},
    {RMS_NORM, 3, lower_rms_norm, Elements::kFloat},
    {ROPE, 3, lower_rope, Elements::kFloat},
};

}  // namespace

Lowerings circle_lowerings() { return kCircleLowerings; }

}  // namespace tercel::formats::tflite
