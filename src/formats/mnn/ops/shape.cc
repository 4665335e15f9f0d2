// Operators that ask for a shape, change it, or make a tensor from a few numbers.

#include "formats/common/movement.h"
#include "formats/mnn/lowering.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;

ValueId scalar_input(Context& c, size_t index, DType dtype) {
  return cast(c.b, reshape(c.b, c.input(index), {}), dtype);
}

// To an operator that works in NHWC, a packed tensor shows the four sizes that it had in the source model.
Operand lower_shape(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters_or_defaults<schema::ShapeParam>();
  ValueId all = shape_of(b, c.input(0));
  if (c.layout(0) == Layout::NC4HW4 && c.op.default_layout() == Layout::NHWC) {
    all = pick(b, concat(b, {all, b.integers({1, 1, 1, 1})}), channels_last_order(4));
  }
  const ValueId sizes = slice(b, all, 0, table.has_start() ? table.start() : 0, table.has_end() ? table.end() : kFar);
  return {cast(b, sizes, DType::kInt32), c.op.default_layout()};
}

Operand lower_rank(Context& c) { return {c.b.scalar(DType::kInt32, c.b[c.input(0)].rank()), c.op.default_layout()}; }

Operand lower_size(Context& c) {
  const ValueId count = size_product(c.b, c.input(0), 0, c.b[c.input(0)].rank());
  return {cast(c.b, reshape(c.b, count, {}), DType::kInt32), c.op.default_layout()};
}

// A 0 stands for the input's size along that axis, or for 1 beyond its axes.
ValueId listed_shape(Builder& b, ValueId x, const std::vector<int64_t>& dims) {
  check_rank(std::ssize(dims));
  ValueIds sizes = {b.integers({})};
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    const bool kept = dims[axis] == 0 && axis < b[x].rank();
    sizes.push_back(kept ? axis_size(b, x, axis) : b.integers({dims[axis] == 0 ? 1 : dims[axis]}));
  }
  return concat(b, sizes);
}

// A packed tensor may have its elements taken in NHWC order. A shape that is an input is then in that order too, and
// one in the table is not.
ValueId lower_reshape(Context& c) {
  Builder& b = c.b;
  const auto* table = c.find_parameters<schema::Reshape>();
  const bool through_nhwc = c.layout(0) == Layout::NC4HW4 && (table == nullptr || table->layout() == Layout::NHWC);
  const ValueId x = through_nhwc ? c.channels_last_input(0) : c.input(0);
  ValueId y = kNoValue;
  if (c.has_input(1)) {
    y = b.add(Reshape{.zero_keeps_size = c.layout(1) != Layout::NHWC}, {x, c.list_input(1)});
  } else {
    const std::vector<int64_t> dims = to_integers(c.parameters<schema::Reshape>().dims());
    const ValueId shape = listed_shape(b, c.input(0), dims);
    const auto rank = static_cast<int>(dims.size());
    y = reshape_to(b, x, {through_nhwc && rank > 2 ? pick(b, shape, channels_last_order(rank)) : shape});
  }
  return through_nhwc ? c.from_channels_last(y) : y;
}

// With an end of 0 it is ONNX's operator, which gives a matrix, and else PyTorch's.
ValueId lower_flatten(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::Flatten>();
  const ValueId x = c.input(0);
  const int rank = b[x].rank();
  const int first = table.axis() == rank ? rank : normalize_axis(table.axis(), rank);
  if (table.end_axis() == 0) return flatten(b, x, first);
  const int end = normalize_axis(table.end_axis(), rank) + 1;
  require(first < end, "the last axis ", table.end_axis(), " lies before the first, ", table.axis());
  return reshape_to(b, x, {sizes_of(b, x, 0, first), size_product(b, x, first, end), sizes_of(b, x, end, rank)});
}

ValueId axes_of(Context& c) {
  const std::vector<int64_t> listed = to_integers(c.parameters_or_defaults<schema::SqueezeParam>().axes());
  return listed.empty() && c.has_input(1) ? c.list_input(1) : c.b.integers(listed);
}

ValueId lower_squeeze(Context& c) {
  const ValueId axes = axes_of(c);
  return c.b[axes].elements().empty() ? drop_ones(c.b, c.input(0)) : drop_axes(c.b, c.input(0), axes);
}

ValueId lower_unsqueeze(Context& c) { return insert_axes(c.b, c.input(0), axes_of(c)); }

ValueId lower_expand_dims(Context& c) {
  const ValueId axis = c.has_input(1) ? c.list_input(1) : c.b.integers({c.parameters<schema::ExpandDims>().axis()});
  require(c.b[axis].dims()[0].is(1), "expected one axis, got ", c.b[axis].type);
  return insert_axes(c.b, c.input(0), axis);
}

// With an `axis`, x's axes line up with the first of the result, and not with the last.
ValueId lower_broadcast_to(Context& c) {
  const ValueId shape = c.list_input(1);
  const bool from_front = c.parameters_or_defaults<schema::Axis>().axis() != 0;
  const auto rank = static_cast<int>(c.b[shape].elements().size());
  return c.b.add(Broadcast{}, {from_front ? with_rank(c.b, c.input(0), rank) : c.input(0), shape});
}

// (shape, value)
Operand lower_fill(Context& c) {
  return {c.b.add(Broadcast{}, {reshape(c.b, c.input(1), {}), c.list_input(0)}), c.layout(1)};
}

ValueId lower_zeros_like(Context& c) {
  const ValueId x = c.input(0);
  return c.b.add(Broadcast{}, {c.b.scalar(c.b[x].dtype(), 0), shape_of(c.b, x)});
}

ValueId lower_range(Context& c) { return c.b.add(Range{}, c.inputs()); }

// (first, last, count)
ValueId lower_lin_space(Context& c) {
  Builder& b = c.b;
  const ValueId first = scalar_input(c, 0, DType::kFloat32);
  const ValueId last = scalar_input(c, 1, DType::kFloat32);
  const ValueId count = at_least(b, c.list_input(2), 1, "the count");
  const ValueId gaps = cast(b, binary_scalar(b, kMax, binary_scalar(b, kSub, count, 1), 1), DType::kFloat32);
  const ValueId steps = cast(b, count_up(b, count), DType::kFloat32);
  const ValueId step = binary(b, kDiv, binary(b, kSub, last, first), gaps);
  const ValueId inner = binary(b, kAdd, binary(b, kMul, steps, step), first);
  return b.add(Select{}, {binary(b, kEqual, steps, gaps), last, inner});
}

// (x, diagonal?)
ValueId lower_eye_like(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const ValueId diagonal = c.has_input(1) ? scalar_input(c, 1, DType::kInt64) : b.integers({0});
  const ValueId ones = cast(b, binary(b, kEqual, diagonal_numbers(b, x), diagonal), b[x].dtype());
  return b.add(Broadcast{}, {ones, shape_of(b, x)});
}

// (x, the diagonals to keep below the main one, and above). A negative number keeps all.
ValueId lower_matrix_band_part(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const auto within = [&](ValueId distance, size_t index) {
    const ValueId limit = scalar_input(c, index, DType::kInt64);
    return b.add(Binary{kOr}, {binary(b, kLessEqual, distance, limit), binary_scalar(b, kLess, limit, 0)});
  };
  const ValueId above = diagonal_numbers(b, x);
  const ValueId kept = b.add(Binary{kAnd}, {within(unary(b, UnaryKind::kNeg, above), 1), within(above, 2)});
  return b.add(Select{}, {kept, x, b.scalar(b[x].dtype(), 0)});
}

// (indices, depth, on, off)
ValueId lower_one_hot(Context& c) {
  Builder& b = c.b;
  const ValueId depth = non_negative(b, scalar_input(c, 1, DType::kInt64), "the depth");
  const int axis = c.parameters_or_defaults<schema::OneHotParam>().axis();
  const ValueId hot = one_hot(b, cast(b, c.input(0), DType::kInt32), depth, axis);
  const DType dtype = b[c.input(2)].dtype();
  return b.add(Select{}, {hot, scalar_input(c, 2, dtype), scalar_input(c, 3, dtype)});
}

using Type = schema::OpType;

constexpr Lowering kShapeLowerings[] = {
    {Type::BroadcastTo, lower_broadcast_to},
    {Type::ExpandDims, lower_expand_dims},
    {Type::EyeLike, lower_eye_like},
    {Type::Fill, lower_fill},
    {Type::Flatten, lower_flatten},
    {Type::LinSpace, lower_lin_space},
    {Type::MatrixBandPart, lower_matrix_band_part},
    {Type::OneHot, lower_one_hot},
    {Type::Range, lower_range},
    {Type::Rank, lower_rank},
    {Type::Reshape, lower_reshape},
    {Type::Shape, lower_shape},
    {Type::Size, lower_size},
    {Type::Squeeze, lower_squeeze},
    {Type::Unsqueeze, lower_unsqueeze},
    {Type::ZerosLike, lower_zeros_like},
};

}  // namespace

Lowerings shape_lowerings() { return kShapeLowerings; }

}  // namespace tercel::formats::mnn
