// Operators that rearrange, pick or repeat elements.
#include "formats/common/movement.h"
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/onnx/ops/inputs.h"
#include "ir/ops/scatter.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;

ValueId lower_transpose(Context& c) {
  const ValueId x = c.input(0);
  Shape reversed = axes_from(0, c.b[x]);
  std::ranges::reverse(reversed);
  const auto order = c.optional_attribute<Integers>("perm");
  return transpose(c.b, x, order ? Shape(*order) : reversed);
}

ValueId lower_concat(Context& c) {
  const ValueIds parts = c.inputs();
  return concat(c.b, parts, normalize_axis(c.attribute<int64_t>("axis"), c.b[parts[0]].rank()));
}

// The sizes of `count` parts that are equal, but for a last one that may be smaller if `uneven`.
ValueId equal_sizes(Builder& b, ValueId total, int64_t count, bool uneven) {
  const auto with = [&](BinaryKind kind, ValueId x, int64_t y) { return binary(b, kind, x, b.integers({y})); };
  const ValueId size = with(kDiv, uneven ? with(kAdd, total, count - 1) : total, count);
  ValueIds sizes(count, size);
  if (uneven) sizes.back() = binary(b, kSub, total, with(kMul, size, count - 1));
  return concat(b, sizes);
}

ValueIds lower_split(Context& c) {
  const ValueId x = c.input(0);
  const int axis = c.axis(x, 0);
  const auto count = static_cast<int64_t>(c.output_count());
  const auto parts = c.optional_attribute<int64_t>("num_outputs");
  require(parts.value_or(count) == count, "num_outputs is ", parts.value_or(0), ", but there are ", count, " outputs");
  ValueId sizes = c.optional_list("split", 1, 13);
  if (sizes == kNoValue || c.b[sizes].dims()[0].is(0)) {
    sizes = equal_sizes(c.b, sizes_of(c.b, x, axis, axis + 1), count, parts.has_value());
  }
  require(c.b[sizes].dims()[0].may_be(count), "expected ", count, " sizes, got ", c.b[sizes].dims()[0]);
  return split(c.b, x, axis, sizes);
}

ValueId lower_slice(Context& c) {
  const ValueId x = c.input(0);
  ValueId starts = c.list("starts", 1, 10);
  const ValueId ends = c.list("ends", 2, 10);
  ValueId axes = c.optional_list("axes", 3, 10);
  const ValueId steps = c.optional_list("steps", 4, 10);
  if (axes == kNoValue) axes = c.b.integers(identity_permutation(static_cast<int>(c.b[starts].elements().size())));

  const auto is_positive = [](const Dim& step) { return step.is_number() && step.number() > 0; };
  if (steps != kNoValue && !std::ranges::all_of(c.b[steps].elements(), is_positive)) {
    // Going backwards from before the first element, Python takes nothing and ONNX takes that element.
    const ValueId sizes = c.b.add(Gather{}, {c.b.add(ShapeOf{}, {x}), axes});
    starts = binary(c.b, kMax, starts, unary(c.b, UnaryKind::kNeg, sizes));
  }
  return c.b.add(Slice{}, {x, starts, ends, axes, steps});
}

// From the paddings of `axes` to those of all `rank` axes.
ValueId spread_pads(Builder& b, ValueId pads, ValueId axes, int rank) {
  const int64_t count = std::ssize(b[axes].elements());
  require(b[pads].dims()[0].may_be(2 * count), "expected ", 2 * count, " pads, got ", b[pads].dims()[0]);
  const ValueId order = concat(b, {axes, other_axes(b, axes, rank)});
  const ValueId columns =
      b.add(ScatterNd{}, {order, reshape(b, order, {rank, 1}), b.integers(identity_permutation(rank))});
  const ValueId rows = concat(
      b, {reshape(b, pads, {2, count}), reshape(b, b.integers(Integers(2 * (rank - count))), {2, rank - count})}, 1);
  return reshape(b, b.add(Gather{.axis = 1}, {rows, columns}), {2 * int64_t{rank}});
}

ValueId lower_pad(Context& c) {
  using enum Pad::Mode;
  const Pad pad{
      c.choice<Pad::Mode>("mode", {{"constant", kConstant}, {"reflect", kReflect}, {"edge", kEdge}, {"wrap", kWrap}})};
  const ValueId x = c.input(0);
  ValueId pads = c.list("pads", 1, 11);
  const ValueId value = c.opset < 11 ? c.b.scalar(c.b[x].dtype(), c.real("value", 0)) : c.optional_input(2);
  if (c.has_input(3)) pads = spread_pads(c.b, pads, c.list("axes", 3, 0), c.b[x].rank());
  return c.b.add(pad, {x, pads, pad.mode == kConstant ? value : kNoValue});
}

// Of an odd difference, the greater half is cropped or padded at the end.
ValueId lower_center_crop_pad(Context& c) {
  const ValueId x = c.input(0);
  const auto listed = c.optional_attribute<Integers>("axes");
  const Shape axes = listed ? Shape(*listed) : axes_from(0, c.b[x]);
  const ValueId sizes = at_least(c.b, c.list("shape", 1, 0), 0, "a size");
  require(c.b[sizes].dims()[0].may_be(axes.rank()), "expected ", axes.rank(), " sizes, got ", c.b[sizes].dims()[0]);
  const ValueId growth = c.b.add(Binary{kSub}, {reshape(c.b, sizes, {axes.rank()}), pick(c.b, shape_of(c.b, x), axes)});
  const ValueId before = binary_scalar(c.b, kDiv, growth, 2);
  const ValueId pads = concat(c.b, {before, binary(c.b, kSub, growth, before)});
  return c.b.add(Pad{}, {x, spread_pads(c.b, pads, c.b.integers(axes), c.b[x].rank())});
}

ValueId lower_gather(Context& c) {
  const ValueId x = c.input(0);
  return c.b.add(Gather{.axis = c.axis(x, 0)}, {x, c.input(1)});
}

ValueId lower_gather_nd(Context& c) {
  const int64_t batch_dims = c.integer("batch_dims", 0);
  require(batch_dims >= 0 && batch_dims < kMaxRank, "batch_dims is ", batch_dims);
  return c.b.add(GatherNd{static_cast<int>(batch_dims)}, {c.input(0), c.input(1)});
}

ValueId lower_tile(Context& c) {
  const ValueId x = c.input(0);
  return tile(c.b, x, c.input(1));
}

ValueId lower_expand(Context& c) { return c.b.add(Broadcast{}, {c.input(0), c.input(1)}); }

bool is_channel_major(Context& c) { return c.choice<bool>("mode", {{"DCR", false}, {"CRD", true}}); }

ValueId lower_depth_to_space(Context& c) {
  const ValueId x = to_channels_last(c.b, c.image_input(0, 2));
  return to_channels_first(c.b, depth_to_space(c.b, x, c.attribute<int64_t>("blocksize"), is_channel_major(c)));
}

ValueId lower_space_to_depth(Context& c) {
  const ValueId x = to_channels_last(c.b, c.image_input(0, 2));
  const auto block = c.attribute<int64_t>("blocksize");
  return to_channels_first(c.b, space_to_ordered_depth(c.b, x, block, is_channel_major(c)));
}

constexpr Lowering kMovementLowerings[] = {
    {"CenterCropPad", lower_center_crop_pad},
    {"Concat", lower_concat, 4},
    {"DepthToSpace", lower_depth_to_space},
    {"Expand", lower_expand},
    {"Gather", lower_gather},
    {"GatherND", lower_gather_nd},
    {"Pad", lower_pad, 2},
    {"Slice", lower_slice},
    {"SpaceToDepth", lower_space_to_depth},
    {"Split", lower_split, 2},
    {"Tile", lower_tile, 6},
    {"Transpose", lower_transpose},
};

}  // namespace

Lowerings movement_lowerings() { return kMovementLowerings; }

}  // namespace tercel::formats::onnx
