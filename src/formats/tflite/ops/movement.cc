// Operators that join, pad, repeat or reorder tensors.
#include <algorithm>

#include "formats/common/movement.h"
#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/axes.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;
using enum BinaryKind;

ValueId lower_transpose(Context& c) {
  const ValueId x = c.input(0);
  const int rank = c.b[x].rank();
  if (!is_known(c, 1)) return transpose_by(c.b, x, axes_input(c, 1, rank, rank));
  Shape permutation;
  for (const int64_t axis : c.known_integers(1, "a permutation")) {
    permutation.push_back(normalize_axis(axis, rank));
  }
  return transpose(c.b, x, permutation);
}

bool has_output_scale(const Context& c, size_t index) {
  const Quantization input = c.input_quantization(index);
  const Quantization output = c.output_quantization();
  return input.scales == output.scales && input.zero_points == output.zero_points;
}

void expect_output_scale(const Context& c, size_t index) {
  require(has_output_scale(c, index), "input ", index, " and the output differ in scale or zero point");
}

ValueId concatenate(Context& c, ValueIds parts) {
  // Scalars join into a list.
  if (c.b[parts[0]].rank() == 0) {
    for (ValueId& part : parts) part = unsqueeze(c.b, part, Shape{0});
  }
  return concat(c.b, parts, normalize_axis(c.options<schema::ConcatenationOptions>().axis(), c.b[parts[0]].rank()));
}

ValueId lower_concatenation(Context& c) {
  return c.activate(c.options<schema::ConcatenationOptions>(), concatenate(c, c.inputs()));
}

// Only uint8 parts may have scales of their own.
ValueId part_in_output_scale(Context& c, size_t index) {
  const ValueId part = c.input(index);
  if (c.b[part].dtype() != DType::kUInt8) expect_output_scale(c, index);
  if (has_output_scale(c, index)) return part;
  return c.b.add(rescaling_table(c.input_affine(index), c.output_affine()), {part});
}

ValueId lower_quantized_concatenation(Context& c) {
  const schema::Activation activation = c.options<schema::ConcatenationOptions>().fused_activation_function();
  if (activation != schema::Activation::NONE) unsupported("quantized tensors and the fused activation ", activation);
  ValueIds parts = c.inputs();
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = part_in_output_scale(c, i);
  return concatenate(c, parts);
}

ValueId lower_pack(Context& c) {
  const auto& options = c.options<schema::PackOptions>();
  ValueIds parts = c.inputs();
  require(options.values_count() == std::ssize(parts), "expected ", options.values_count(), " inputs, got ",
          parts.size());
  const int axis = normalize_axis(options.axis(), c.b[parts[0]].rank() + 1);
  for (size_t i = 0; i < parts.size(); ++i) {
    if (c.is_quantized(i)) expect_output_scale(c, i);
    parts[i] = unsqueeze(c.b, parts[i], Shape{axis});
  }
  return concat(c.b, parts, axis);
}

ValueId lower_tile(Context& c) {
  const ValueId x = c.input(0);
  return tile(c.b, x, c.input(1));
}

// The input holds a pair (before, after) for each of `count` axes from `first` on. Returns the IR's list for all of a
// tensor's `rank` axes.
ValueId margins_input(Context& c, size_t index, int first, int count, int rank) {
  Builder& b = c.b;
  const ValueId pairs = c.non_negative(c.input_of_rank(index, 2), "a margin");
  require(same_dims(b[pairs].dims(), {count, 2}), "expected margins of shape [", count, ",2], got ", b[pairs].dims());
  return margins(b, pairs, first, count, rank);
}

// The element of the output that stands for 0, or none if that is 0.
ValueId zero_of_output(Context& c) {
  return c.has_quantized_tensors() ? c.b.scalar(c.output_dtype(), c.output_affine().zero) : kNoValue;
}

ValueId lower_pad(Context& c) {
  const ValueId x = c.input(0);
  const int rank = c.b[x].rank();
  if (c.is_quantized(2)) expect_output_scale(c, 2);
  return c.b.add(Pad{}, {x, margins_input(c, 1, 0, rank, rank), c.has_input(2) ? c.input(2) : zero_of_output(c)});
}

ValueId lower_mirror_pad(Context& c) {
  using enum schema::MirrorPadMode;
  Builder& b = c.b;
  const schema::MirrorPadMode mode = c.options<schema::MirrorPadOptions>().mode();
  require(mode == REFLECT || mode == SYMMETRIC, "there is no mode number ", static_cast<int>(mode));
  const ValueId x = c.input(0);
  const ValueId margins = margins_input(c, 1, 0, b[x].rank(), b[x].rank());
  // The IR would mirror the mirror image in turn. TensorFlow forbids that, and TFLite computes something else.
  const ValueId shape = b.add(ShapeOf{}, {x});
  const ValueId fits = binary(b, mode == REFLECT ? kLess : kLessEqual, margins, concat(b, {shape, shape}));
  const ValueId checked = c.expect(x, fits, "a margin is wider than what it mirrors");
  return b.add(Pad{mode == REFLECT ? Pad::Mode::kReflect : Pad::Mode::kSymmetric}, {checked, margins});
}

ValueId lower_space_to_depth(Context& c) {
  return space_to_depth(c.b, c.input(0), c.options<schema::SpaceToDepthOptions>().block_size());
}

ValueId lower_depth_to_space(Context& c) {
  return depth_to_space(c.b, c.input(0), c.options<schema::DepthToSpaceOptions>().block_size());
}

// Those of the axes between the batch and the channels.
ValueId spatial_margins(Context& c) {
  const int rank = c.b[c.input(0)].rank();
  return margins_input(c, 2, 1, rank - 2, rank);
}

ValueId lower_space_to_batch_nd(Context& c) {
  const BatchBlocks blocks(c.b, c.b[c.input(0)].dims(), c.list_input(1));
  return blocks.to_batch(c.b.add(Pad{}, {c.input(0), spatial_margins(c), zero_of_output(c)}));
}

ValueId lower_batch_to_space_nd(Context& c) {
  const BatchBlocks blocks(c.b, c.b[c.input(0)].dims(), c.list_input(1));
  return blocks.to_space(c.input(0), spatial_margins(c));
}

constexpr Lowering kMovementLowerings[] = {
    {BATCH_TO_SPACE_ND, 3, lower_batch_to_space_nd, Elements::kStored},
    {CONCATENATION, Lowering::kAnyNumber, lower_concatenation, Elements::kAny, {}, lower_quantized_concatenation},
    {DEPTH_TO_SPACE, 1, lower_depth_to_space, Elements::kStored},
    {MIRROR_PAD, 2, lower_mirror_pad, Elements::kStored},
    {PACK, Lowering::kAnyNumber, lower_pack, Elements::kStored},
    {PAD, 3, lower_pad, Elements::kStored},
    {PADV2, 3, lower_pad, Elements::kStored},
    {SPACE_TO_BATCH_ND, 3, lower_space_to_batch_nd, Elements::kStored},
    {SPACE_TO_DEPTH, 1, lower_space_to_depth, Elements::kStored},
    {TILE, 2, lower_tile, Elements::kStored},
    {TRANSPOSE, 2, lower_transpose, Elements::kStored},
};

}  // namespace

Lowerings movement_lowerings() { return kMovementLowerings; }

}  // namespace tercel::formats::tflite
