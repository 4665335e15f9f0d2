// Operators that reorder, join, cut, pad or repeat tensors.

#include "formats/common/movement.h"

#include <algorithm>
#include <limits>

#include "formats/mnn/lowering.h"
#include "ir/ops/scatter.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;

// Without a list, the axes are reversed.
ValueId lower_permute(Context& c) {
  const int rank = c.b[c.input(0)].rank();
  Shape order;
  for (const int32_t axis : items(c.parameters<schema::Permute>().dims())) order.push_back(normalize_axis(axis, rank));
  if (order.rank() == 0) {
    for (int axis = rank - 1; axis >= 0; --axis) order.push_back(axis);
  }
  return transpose(c.b, c.input(0), order);
}

ValueId lower_transpose(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const ValueId order = c.list_input(1);
  const auto known = b[order].integers();
  return known ? transpose(b, x, Shape(*known)) : transpose_by(b, x, reshape(b, order, {b[x].rank()}));
}

// To MNN, an axis that a tensor lacks has size 1, and an empty part may be of any type.
ValueId lower_concat(Context& c) {
  Builder& b = c.b;
  ValueIds parts = c.inputs();
  const int rank = std::max(b[c.input(0)].rank(), 1);
  const int axis = normalize_axis(c.parameters_or_defaults<schema::Axis>().axis(), rank);
  for (ValueId& part : parts) part = with_rank(b, part, rank);
  const auto is_empty = [&](ValueId part) { return b[part].dims()[axis].is(0); };
  if (!std::ranges::all_of(parts, is_empty)) std::erase_if(parts, is_empty);
  return concat(b, parts, axis);
}

// The first part gives the shape: lists of sizes are packed from scalars and lists of one alike.
ValueId lower_pack(Context& c) {
  Builder& b = c.b;
  const ValueId first = c.input(0);
  const int axis = normalize_axis(c.parameters_or_defaults<schema::PackParam>().axis(), b[first].rank() + 1);
  ValueIds parts = c.inputs();
  for (ValueId& part : parts) {
    if (b[part].rank() != b[first].rank()) part = reshape_to(b, part, {shape_of(b, first)});
    part = unsqueeze(b, part, Shape{axis});
  }
  return concat(b, parts, axis);
}

// There may be fewer outputs than slices.
ValueIds lower_unpack(Context& c) {
  const ValueId x = c.input(0);
  const int axis = normalize_axis(c.parameters_or_defaults<schema::Axis>().axis(), c.b[x].rank());
  ValueIds parts;
  for (int64_t i = 0; parts.size() < c.output_count(); ++i) {
    parts.push_back(squeeze(c.b, slice(c.b, x, axis, i, i + 1), Shape{axis}));
  }
  return parts;
}

// Where each output of a Slice ends, along an axis of size `whole`. What its points mean depends on the framework.
ValueIds part_ends(Context& c, ValueId whole) {
  using enum schema::Framework;
  Builder& b = c.b;
  const auto& table = c.parameters<schema::Slice>();
  const schema::Framework framework = table.framework();
  require(framework >= CAFFE && framework <= TORCH, "there is no framework number ", static_cast<int>(framework));
  const std::vector<int64_t> points = to_integers(table.points());
  const auto count = static_cast<int64_t>(c.output_count());
  ValueIds ends;
  if (framework == CAFFE && !points.empty()) {
    for (const int64_t point : points) ends.push_back(b.integers({point}));
    ends.push_back(whole);
    return ends;
  }
  if (!c.has_input(1) && points.size() <= 1) {
    // One point is the size of PyTorch's parts, of which the last may be short, or the number of TensorFlow's.
    const int64_t point = points.empty() ? count : points[0];
    const bool is_size = framework == TORCH && !points.empty();
    require(point > 0 || (!is_size && framework != TENSORFLOW), "expected a positive size or count, got ", point);
    const ValueId size =
        is_size ? b.integers({point}) : binary(b, kDiv, whole, b.integers({framework == TENSORFLOW ? point : count}));
    for (int64_t i = 1; i <= count; ++i) ends.push_back(binary(b, kMul, size, b.integers({i})));
    if (is_size) ends.back() = binary(b, kMin, ends.back(), whole);
    return ends;
  }
  // Sizes, of which one may be -1. They are taken one by one, since a long list is not tracked.
  std::vector<int64_t> stored = points;
  const ValueId list = c.has_input(1) ? c.list_input(1) : b.integers(points);
  if (c.has_input(1))
    stored = b[c.input(1)].constant ? to_vector<int64_t>(b[c.input(1)].constant->load()) : decltype(stored)();
  const ValueId rest =
      binary(b, kSub, whole, reduce(b, Reduce::Kind::kSum, binary_scalar(b, kMax, list, 0), Shape{0}, true));
  require(b[list].dims()[0].may_be(count) || b[list].dims()[0].number() > count, "expected ", count, " sizes, got ",
          b[list].type);
  ValueId end = b.integers({0});
  for (int64_t i = 0; i < count; ++i) {
    const ValueId size = stored.empty() ? pick(b, list, Shape{i}) : b.integers({stored[i]});
    end = ends.emplace_back(binary(b, kAdd, end, fill_in(b, size, rest)));
  }
  return ends;
}

ValueIds lower_slice(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const int axis = normalize_axis(c.parameters<schema::Slice>().axis(), b[x].rank());
  const ValueId whole = axis_size(b, x, axis);
  ValueIds parts;
  ValueId start = b.integers({0});
  for (const ValueId end : part_ends(c, whole)) {
    const ValueId fits = b.add(Binary{kAnd}, {binary(b, kLessEqual, start, end), binary(b, kLessEqual, end, whole)});
    const ValueId checked = provided(b, end, fits, text("part ", parts.size(), " doesn't fit in axis ", axis));
    parts.push_back(b.add(Slice{}, {x, start, checked, b.integers({axis})}));
    start = end;
  }
  return parts;
}

// (x, begin, sizes). A negative start counts from the end.
ValueId lower_slice_tf(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const ValueId given = c.list_input(1);
  require(b[given].dims()[0].is(b[x].rank()), "expected ", b[x].rank(), " starts, got ", b[given].type);
  const ValueId wraps = cast(b, binary_scalar(b, kLess, given, 0), DType::kInt64);
  const ValueId begin = binary(b, kAdd, given, binary(b, kMul, wraps, shape_of(b, x)));
  return sized_slice(b, x, non_negative(b, begin, "a start"), c.list_input(2));
}

// (x, starts, ends, axes?, steps?)
ValueId onnx_slice(Context& c) {
  Builder& b = c.b;
  const ValueId starts = c.list_input(1);
  ValueId ends = c.list_input(2);
  // An end that was cut down to fit an int32 is put out of reach again, so that an open axis is seen to stay whole.
  if (auto known = b[ends].integers()) {
    std::ranges::replace(*known, std::numeric_limits<int32_t>::max(), kFar);
    ends = b.integers(*known);
  }
  const ValueId axes = c.has_input(3) ? c.list_input(3) : count_up(b, axis_size(b, starts, 0));
  return b.add(Slice{}, {c.input(0), starts, ends, axes, c.has_input(4) ? c.list_input(4) : kNoValue});
}

// (x, begin, end, strides?, update?). With an update, the result is x with that in place of the slice.
ValueId lower_strided_slice(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::StridedSliceParam>();
  require(table.from_type() == 0 || table.from_type() == 1, "there is no form number ", table.from_type());
  if (table.from_type() == 1) {
    const int32_t masks = table.begin_mask() | table.end_mask() | table.ellipsis_mask() | table.new_axis_mask() |
                          table.shrink_axis_mask();
    if (masks != 0) unsupported("both masks and a list of axes");
    return onnx_slice(c);
  }
  const ValueId x = c.input(0);
  const ValueId begin = c.list_input(1);
  const Subscripts subscripts{
      begin,
      c.list_input(2),
      c.has_input(3) ? c.list_input(3) : b.add(Broadcast{}, {b.integers({1}), shape_of(b, begin)}),
      table.begin_mask(),
      table.end_mask(),
      table.ellipsis_mask(),
      table.new_axis_mask(),
      table.shrink_axis_mask()};
  if (!c.has_input(4)) return strided_slice(b, x, subscripts);

  const ValueId shape = shape_of(b, x);
  const ValueId count = size_product(b, x, 0, b[x].rank());
  const ValueId places = strided_slice(b, reshape_to(b, count_up(b, count), {shape}), subscripts);
  const ValueId updates = reshape(b, b.add(Broadcast{}, {c.input(4), shape_of(b, places)}), {-1});
  return reshape_to(b, b.add(ScatterNd{}, {reshape_to(b, x, {count}), reshape(b, places, {-1, 1}), updates}), {shape});
}

// (x, model). From `axis` on, x is cut to the model's sizes. One offset may serve for all those axes.
ValueId lower_crop(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::Crop>();
  const ValueId x = c.input(0);
  const int rank = b[x].rank();
  const int first = normalize_axis(table.axis(), rank);
  std::vector<int64_t> begin = to_integers(table.offset());
  if (begin.size() <= 1) begin.resize(rank - first, begin.empty() ? 0 : int64_t{begin[0]});
  require(std::ssize(begin) == rank - first, "expected 1 or ", rank - first, " offsets, got ", begin.size());
  begin.insert(begin.begin(), first, 0);
  const ValueId sizes = concat(b, {sizes_of(b, x, 0, first), sizes_of(b, c.input_of_rank(1, rank), first, rank)});
  return sized_slice(b, x, non_negative(b, b.integers(begin), "an offset"), sizes);
}

Pad::Mode to_mode(schema::PadMode mode) {
  switch (mode) {
    case schema::PadMode::CONSTANT: return Pad::Mode::kConstant;
    case schema::PadMode::REFLECT: return Pad::Mode::kReflect;
    case schema::PadMode::SYMMETRIC: return Pad::Mode::kSymmetric;
    case schema::PadMode::EDGE: return Pad::Mode::kEdge;
  }
  invalid("there is no mode number ", static_cast<int>(mode));
}

// (x, a pair of margins for each axis, value?)
ValueId lower_padding(Context& c) {
  Builder& b = c.b;
  const Pad pad{to_mode(c.parameters_or_defaults<schema::PadParam>().mode())};
  const ValueId x = c.input(0);
  const int rank = b[x].rank();
  const ValueId pairs = c.list_input(1);
  require(b[pairs].dims()[0].may_be(2 * rank), "expected ", 2 * rank, " margins, got ", b[pairs].type);
  const bool has_value = pad.mode == Pad::Mode::kConstant && c.has_input(2);
  return b.add(pad, {x, margins(b, pairs, 0, rank, rank), has_value ? cast(b, c.input(2), b[x].dtype()) : kNoValue});
}

ValueId lower_tile(Context& c) { return tile(c.b, c.input(0), c.list_input(1)); }

ValueId lower_reverse(Context& c) { return reverse(c.b, c.input(0), c.list_input(1)); }

ValueId lower_reverse_sequence(Context& c) {
  const auto& table = c.parameters<schema::ReverseSequenceParam>();
  return reverse_sequences(c.b, c.input(0), c.list_input(1), table.batch_axis(), table.sequence_axis());
}

// The block's sizes and the margins are inputs, or else in the table. They may leave out the last spatial axes.
ValueId lower_space_and_batch(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters_or_defaults<schema::SpaceBatch>();
  const auto list = [&](size_t index, const schema::Blob* blob, std::string_view what) {
    if (c.input_count() > 1) return c.list_input(index);
    return b.integers(to_integers(Context::required(blob, what).int32s()));
  };
  const ValueId x = c.channels_last_input(0);
  const int rank = b[x].rank();
  const ValueId block = list(1, table.block_shape(), "block shape");
  const auto count = static_cast<int>(b[block].elements().size());
  require(count <= rank - 2, "blocks of ", count, " axes don't suit the shape ", b[c.input(0)].dims());
  const BatchBlocks blocks(b, b[x].dims(), concat(b, {block, b.integers(Shape::filled(rank - 2 - count, 1))}));
  const ValueId pads = margins(b, non_negative(b, list(2, table.padding(), "margins"), "a margin"), 1, count, rank);
  const bool to_batch = c.op.type() == schema::OpType::SpaceToBatchND;
  return c.from_channels_last(to_batch ? blocks.to_batch(b.add(Pad{}, {x, pads})) : blocks.to_space(x, pads));
}

ValueId lower_space_and_depth(Context& c) {
  using enum schema::DepthOrder;
  const auto& table = c.parameters<schema::DepthSpaceParam>();
  require(table.order() == DCR || table.order() == CRD, "there is no mode number ", static_cast<int>(table.order()));
  const auto move = c.op.type() == schema::OpType::SpaceToDepth ? space_to_ordered_depth : depth_to_space;
  return c.from_channels_last(move(c.b, c.channels_last_input(0), table.block_size(), table.order() == CRD));
}

using Type = schema::OpType;

constexpr Lowering kMovementLowerings[] = {
    {Type::BatchToSpaceND, lower_space_and_batch},
    {Type::Concat, lower_concat},
    {Type::Crop, lower_crop},
    {Type::DepthToSpace, lower_space_and_depth},
    {Type::Pack, lower_pack},
    {Type::Padding, lower_padding},
    {Type::Permute, lower_permute},
    {Type::Reverse, lower_reverse},
    {Type::ReverseSequence, lower_reverse_sequence},
    {Type::Slice, lower_slice},
    {Type::SliceTf, lower_slice_tf},
    {Type::SpaceToBatchND, lower_space_and_batch},
    {Type::SpaceToDepth, lower_space_and_depth},
    {Type::StridedSlice, lower_strided_slice},
    {Type::Tile, lower_tile},
    {Type::Transpose, lower_transpose},
    {Type::Unpack, lower_unpack},
};

}  // namespace

Lowerings movement_lowerings() { return kMovementLowerings; }

}  // namespace tercel::formats::mnn
