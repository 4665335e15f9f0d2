// Operators that pick or place elements by index, or find them by value.

#include <algorithm>

#include "formats/common/movement.h"
#include "formats/mnn/lowering.h"
#include "ir/ops/nonzero.h"
#include "ir/ops/scatter.h"
#include "ir/ops/unique.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;

int axis_input(Context& c, size_t index) {
  const std::vector<int64_t> axes = c.has_input(index) ? c.known_integers(index, "an axis") : std::vector<int64_t>{0};
  require(axes.size() == 1, "expected one axis, got ", axes.size());
  return normalize_axis(axes[0], c.b[c.input(0)].rank());
}

// Whether that is certain before a run. The converter takes ONNX's indices modulo the size.
bool are_in_range(const Builder& b, ValueId indices, const Dim& size) {
  const Value& value = b[indices];
  if (size.is_number() && (value.known || value.constant)) {
    return std::ranges::all_of(to_vector<int64_t>(value.known ? value.known : value.constant->load()),
                               [&](int64_t index) { return index >= 0 && index < size.number(); });
  }
  const Node* node = b.producer(indices);
  const Binary* op = node != nullptr ? node->op.as<Binary>() : nullptr;
  if (op == nullptr || op->kind != kFloorMod) return false;
  const Value& divisor = b[node->input(1)];
  return divisor.type.is_static() && divisor.type.size() == 1 && divisor.elements()[0].is(size);
}

// An index out of range gives zeros, as in MNN.
ValueId gather_or_zeros(Builder& b, ValueId x, ValueId indices, int axis) {
  require(is_integer(b[indices].dtype()), "expected integer indices, got ", b[indices].type);
  if (are_in_range(b, indices, b[x].dims()[axis])) return b.add(Gather{axis}, {x, indices});
  const ValueId last = reshape(b, cast(b, binary_scalar(b, kSub, axis_size(b, x, axis), 1), b[indices].dtype()), {});
  const ValueId clamped = binary_scalar(b, kMax, binary(b, kMin, indices, last), 0);
  const ValueId picked = b.add(Gather{axis}, {x, clamped});
  const ValueId inside = with_rank(b, binary(b, kEqual, indices, clamped), b[picked].rank() - axis);
  return b.add(Select{}, {inside, picked, b.scalar(b[x].dtype(), 0)});
}

// (x, indices, axis?). The converter always writes 1 as the axis of a Gather table, which MNN doesn't read.
ValueId lower_gather(Context& c) {
  if (c.input_count() == 1) unsupported("a table that is not among its inputs");
  const auto* table = c.find_parameters<schema::Axis>();
  const int axis = table != nullptr ? normalize_axis(table->axis(), c.b[c.input(0)].rank()) : axis_input(c, 2);
  return gather_or_zeros(c.b, c.input(0), c.input(1), axis);
}

// The length of the lists along the last axis of the indices.
int depth_of(const Value& indices, int most) {
  require(is_integer(indices.dtype()) && indices.rank() > 0, "expected lists of indices, got ", indices.type);
  const Dim depth = indices.dims().back();
  if (!depth.is_number()) unsupported("indices whose last dimension is open");
  require(depth.number() <= most, "indices of shape ", indices.dims(), " are too deep for ", most, " axes");
  return static_cast<int>(depth.number());
}

// The table counts batch axes, and the indices already include their offsets.
ValueId lower_gather_nd(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const int rank = b[x].rank();
  const int first = normalize_axis(c.parameters_or_defaults<schema::Axis>().axis(), rank);
  const int end = first + depth_of(b[c.input(1)], rank - first);
  const ValueId strides = strides_for(b, sizes_of(b, x, first, end));
  const ValueId terms = binary(b, kMul, cast(b, c.input(1), DType::kInt64), strides);
  const ValueId rows = reshape_to(b, x, {size_product(b, x, 0, end), sizes_of(b, x, end, rank)});
  return gather_or_zeros(b, rows, reduce(b, Reduce::Kind::kSum, terms, Shape{-1}, false), 0);
}

// (x, indices, axis?)
ValueId lower_gather_elements(Context& c) {
  const ValueId x = c.input(0);
  return gather_along(c.b, x, c.input_of_rank(1, c.b[x].rank()), axis_input(c, 2));
}

// The table says how an update is combined with what is there. A negative kind, or no table, replaces that.
ValueId scatter(Context& c, ValueId x, ValueId indices, ValueId updates) {
  using enum plain::Reduction;
  using Kind = schema::BinaryKind;
  const auto* table = c.find_parameters<schema::BinaryOp>();
  const auto by = [&](ScatterNd::Reduction reduction) { return c.b.add(ScatterNd{reduction}, {x, indices, updates}); };
  if (table == nullptr || table->kind() < Kind::ADD) return by(kNone);
  switch (table->kind()) {
    case Kind::SUB: updates = unary(c.b, UnaryKind::kNeg, updates); return by(kAdd);
    case Kind::ADD: return by(kAdd);
    case Kind::MUL: return by(kMul);
    case Kind::MINIMUM: return by(kMin);
    case Kind::MAXIMUM: return by(kMax);
    default: unsupported("the reduction number ", static_cast<int>(table->kind()));
  }
}

// (indices, updates, shape, x?). Without x, the rest is zeros.
Operand lower_scatter_nd(Context& c) {
  Builder& b = c.b;
  const ValueId indices = c.input(0);
  ValueId x = c.has_input(3) ? c.input(3) : b.scalar(b[c.input(1)].dtype(), 0);
  if (b[x].rank() == 0) x = b.add(Broadcast{}, {x, c.list_input(2)});
  const int depth = depth_of(b[indices], b[x].rank());
  const ValueId updates =
      reshape_to(b, c.input(1), {sizes_of(b, indices, 0, b[indices].rank() - 1), sizes_of(b, x, depth, b[x].rank())});
  return {scatter(c, x, indices, updates), c.layout(1)};
}

// (x, indices, updates, axis?)
ValueId lower_scatter_elements(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const Picks picks(b, x, c.input_of_rank(1, b[x].rank()), axis_input(c, 3));
  const ValueId rows = scatter(c, picks.rows, picks.places(b), c.input(2));
  return reshape_to(b, rows, {shape_of(b, x)});
}

// The positions of the positive elements.
ValueId lower_where(Context& c) {
  const ValueId x = c.input(0);
  return cast(c.b, c.b.add(NonZero{}, {binary(c.b, kLess, c.b.scalar(c.b[x].dtype(), 0), x)}), DType::kInt32);
}

// Two outputs are TensorFlow's, and more are ONNX's. The values come sorted either way.
ValueIds lower_unique(Context& c) {
  ValueIds found = c.b.add_node(Unique{.sorted = true}, {reshape(c.b, c.input(0), {-1})});
  for (size_t i = Unique::kFirstIndices; i < found.size(); ++i) found[i] = cast(c.b, found[i], DType::kInt32);
  return c.output_count() == 2 ? ValueIds{found[Unique::kValues], found[Unique::kInverseIndices]} : found;
}

// The elements of the first list that the second lacks, and where they are.
ValueIds lower_set_diff(Context& c) {
  Builder& b = c.b;
  const ValueId x = reshape(b, c.input(0), {-1});
  const ValueId matches = binary(b, kEqual, reshape(b, c.input(1), {-1, 1}), x);
  const ValueId kept = unary(b, UnaryKind::kNot, reduce(b, Reduce::Kind::kMax, matches, Shape{0}, false));
  const ValueId places = reshape(b, b.add(NonZero{}, {kept}), {-1});
  return {b.add(Gather{}, {x, places}), cast(b, places, DType::kInt32)};
}

// (offsets, shape) -> a row of coordinates for each axis
ValueId lower_unravel_index(Context& c) {
  Builder& b = c.b;
  const bool is_one = b[c.input(0)].rank() == 0;
  const ValueId sizes = at_least(b, c.list_input(1), 1, "a size");
  const auto as_column = [&](ValueId list) { return with_rank(b, list, is_one ? 1 : 2); };
  const ValueId places = non_negative(b, c.list_input(0), "an index");
  const ValueId steps = binary(b, kDiv, places, as_column(strides_for(b, sizes)));
  return cast(b, binary(b, kMod, steps, as_column(sizes)), DType::kInt32);
}

// A float list of how often each of `count` numbers occurs in `numbers`, which is a column.
ValueId tally(Builder& b, ValueId numbers, ValueId count) {
  const auto filled = [&](double value, ValueId size) {
    return b.add(Broadcast{}, {b.scalar(DType::kFloat32, value), size});
  };
  return b.add(ScatterNd{ScatterNd::Reduction::kAdd}, {filled(0, count), numbers, filled(1, axis_size(b, numbers, 0))});
}

// (x, the segment of each row) -> each segment's mean, or zeros if it is empty
ValueId lower_segment(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const int rank = b[x].rank();
  const ValueId list = non_negative(b, c.list_input(1), "a segment");
  const ValueId last = binary_scalar(b, kMax, reduce(b, Reduce::Kind::kMax, list, Shape{0}, true), -1);
  const ValueId count = binary_scalar(b, kAdd, last, 1);
  const ValueId segments = with_rank(b, list, 2);
  const ValueId zeros = b.add(Broadcast{}, {b.scalar(b[x].dtype(), 0), concat(b, {count, sizes_of(b, x, 1, rank)})});
  const ValueId sums = b.add(ScatterNd{ScatterNd::Reduction::kAdd}, {zeros, segments, x});
  const ValueId members = cast(b, binary_scalar(b, kMax, tally(b, segments, count), 1), b[x].dtype());
  return binary(b, kDiv, sums, with_rank(b, members, rank));
}

// It borrows ArgMax's table. What lies outside the bins is counted in a spare one.
ValueId lower_histogram(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::ArgMax>();
  const int32_t bins = table.out_max_value();
  const auto least = static_cast<float>(table.softmax_threshold());
  const auto most = static_cast<float>(table.top_k());
  const int32_t channel = table.axis();
  require(bins > 0 && least < most, "there can't be ", bins, " bins from ", least, " to ", most);
  ValueId x = c.input(0);
  if (channel >= 0) x = b.add(Gather{normalize_axis(-1, b[x].rank())}, {x, b.integers({channel})});
  x = cast(b, reshape(b, x, {-1, 1}), DType::kFloat32);
  const float density = static_cast<float>(bins) / (most - least);
  const ValueId clamped = binary_scalar(b, kMax, binary_scalar(b, kMin, x, most), least);
  const ValueId place = binary_scalar(b, kSub, binary_scalar(b, kMul, clamped, density), density * least);
  const ValueId bin = binary_scalar(b, kMin, cast(b, place, DType::kInt32), bins - 1);
  const ValueId counted = b.add(Select{}, {binary(b, kEqual, x, clamped), bin, b.scalar(DType::kInt32, bins)});
  return slice(b, tally(b, counted, b.integers({int64_t{bins} + 1})), 0, 0, bins);
}

using Type = schema::OpType;

constexpr Lowering kIndexingLowerings[] = {
    {Type::Gather, lower_gather},
    {Type::GatherElements, lower_gather_elements},
    {Type::GatherND, lower_gather_nd},
    {Type::GatherV2, lower_gather},
    {Type::Histogram, lower_histogram},
    {Type::ScatterElements, lower_scatter_elements},
    {Type::ScatterNd, lower_scatter_nd},
    {Type::Segment, lower_segment},
    {Type::SetDiff1D, lower_set_diff},
    {Type::Unique, lower_unique},
    {Type::UnravelIndex, lower_unravel_index},
    {Type::Where, lower_where},
};

}  // namespace

Lowerings indexing_lowerings() { return kIndexingLowerings; }

}  // namespace tercel::formats::mnn
