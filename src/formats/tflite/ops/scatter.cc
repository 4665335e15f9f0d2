// Operators that write elements to computed places, or add them up there.
#include "ir/ops/scatter.h"

#include <limits>

#include "formats/tflite/lowering.h"
#include "formats/tflite/ops/axes.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum schema::Builtin;
using enum BinaryKind;

using Reduction = ScatterNd::Reduction;

ValueId filled(Builder& b, ValueId element, ValueId shape) {
  return b.add(Broadcast{}, {reshape(b, element, {}), shape});
}

ValueId zeros(Builder& b, DType dtype, ValueId shape) { return filled(b, b.scalar(dtype, 0), shape); }

// Each index picks along the first axis of x.
ValueId scatter_rows(Builder& b, ValueId x, ValueId indices, ValueId rows, Reduction reduction = Reduction::kNone) {
  return b.add(ScatterNd{reduction}, {x, with_rank(b, indices, b[indices].rank() + 1), rows});
}

// `count`, a list of one, and then the sizes of x's axes from `first` on.
ValueId shape_of_rows(Builder& b, ValueId count, ValueId x, int first) {
  return concat(b, {count, sizes_of(b, x, first, b[x].rank())});
}

// (indices, updates, shape). Updates to one place add up.
ValueId lower_scatter_nd(Context& c) {
  const ValueId indices = c.non_negative(c.input(0), "an index");
  const ValueId updates = c.input(1);
  return c.b.add(ScatterNd{Reduction::kAdd}, {zeros(c.b, c.b[updates].dtype(), c.list_input(2)), indices, updates});
}

// (indices, shape, values, default). As in TFLite, `validate_indices` has no effect: they may come in any order.
ValueId lower_sparse_to_dense(Context& c) {
  Builder& b = c.b;
  const ValueId indices = with_rank(b, c.non_negative(c.input(0), "an index"), 2);
  const ValueId shape = c.list_input(1);
  const ValueId values =
      b[c.input(2)].rank() == 0 ? filled(b, c.input(2), sizes_of(b, indices, 0, 1)) : c.input_of_rank(2, 1);
  return b.add(ScatterNd{}, {filled(b, c.input(3), shape), indices, values});
}

// (x, segments). The greatest segment gives the result's size.
ValueId lower_segment_sum(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const ValueId segments = c.non_negative(c.list_input(1), "a segment");
  const ValueId last = binary_scalar(b, kMax, reduce(b, Reduce::Kind::kMax, segments, Shape{0}, true), -1);
  const ValueId shape = shape_of_rows(b, binary_scalar(b, kAdd, last, 1), x, 1);
  return scatter_rows(b, zeros(b, b[x].dtype(), shape), segments, x, Reduction::kAdd);
}

template <class T>
double empty_segment(Reduction reduction) {
  switch (reduction) {
    case Reduction::kMul: return 1;
    case Reduction::kMin: return std::numeric_limits<T>::max();
    case Reduction::kMax: return std::numeric_limits<T>::lowest();
    default: return 0;
  }
}

// (x, segments, their number). What is in a negative segment goes to a spare last row.
template <Reduction kReduction>
ValueId lower_unsorted_segments(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const DType dtype = b[x].dtype();
  if (dtype != DType::kFloat32 && dtype != DType::kInt32) unsupported(dtype, " tensors");
  const ValueId given = binary_scalar(b, kMax, cast(b, c.input(1), DType::kInt64), -1);
  const ValueId count = reshape(b, cast(b, c.non_negative(c.input(2), "the number of segments"), DType::kInt64), {1});
  const ValueId segments = c.expect(given, binary(b, kLess, given, count), "a segment is out of range");
  const double start = is_float(dtype) ? empty_segment<float>(kReduction) : empty_segment<int32_t>(kReduction);
  const ValueId shape = shape_of_rows(b, binary_scalar(b, kAdd, count, 1), x, b[segments].rank());
  return slice(b, scatter_rows(b, filled(b, b.scalar(dtype, start), shape), segments, x, kReduction), 0, 0, -1);
}

// (rows of the table, their positions in a sparse tensor, its shape, weights, table). The weighted rows are combined
// along that tensor's last axis.
ValueId lower_embedding_lookup_sparse(Context& c) {
  using enum schema::Combiner;
  Builder& b = c.b;
  const schema::Combiner combiner = c.options<schema::EmbeddingLookupSparseOptions>().combiner();
  require(combiner == SUM || combiner == MEAN || combiner == SQRTN, "there is no combiner number ",
          static_cast<int>(combiner));
  const ValueId rows = b.add(Gather{}, {c.input(4), c.non_negative(c.list_input(0), "an index")});
  // A first axis of size 1 takes the place of the last, so that there is always one.
  const ValueId places = b.add(Pad{}, {c.non_negative(c.input_of_rank(1, 2), "a position"), b.integers({0, 1, 0, -1})});
  const ValueId shape = concat(b, {b.integers({1}), slice(b, c.list_input(2), 0, 0, -1)});
  const auto total = [&](ValueId terms) {
    return b.add(ScatterNd{Reduction::kAdd},
                 {zeros(b, b[terms].dtype(), shape_of_rows(b, shape, terms, 1)), places, terms});
  };
  const ValueId weights = with_rank(b, c.input_of_rank(3, 1), b[rows].rank());
  ValueId result = total(binary(b, kMul, rows, weights));
  if (combiner != SUM) {
    const ValueId norm =
        combiner == MEAN ? total(weights) : unary(b, UnaryKind::kSqrt, total(binary(b, kMul, weights, weights)));
    const ValueId is_used = total(filled(b, b.scalar(DType::kBool, 1), b.add(ShapeOf{}, {weights})));
    result = b.add(Select{}, {is_used, binary(b, kDiv, result, norm), result});
  }
  return squeeze(b, result, Shape{0});
}

// (x, update, starts). The starts are moved until the update fits. They decide no shape, so new ones need no new plan.
ValueId lower_dynamic_update_slice(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const int rank = b[x].rank();
  const ValueId update = c.input_of_rank(1, rank);
  const ValueId given = c.list_input(2);
  require(b[given].dims()[0].is(rank), "expected ", rank, " starts, got ", b[given].type);
  const ValueId shape = b.add(ShapeOf{}, {x});
  const ValueId room = c.non_negative(binary(b, kSub, shape, b.add(ShapeOf{}, {update})), "the room around the update");
  const ValueId starts = binary_scalar(b, kMax, binary(b, kMin, given, room), 0);

  // The last axes, as far as the update fills them, are copied whole.
  int depth = rank;
  while (depth > 0 && b[x].dims()[depth - 1].is(b[update].dims()[depth - 1])) --depth;
  if (depth == 0) return update;
  const ValueId strides = strides_for(b, sizes_of(b, x, 0, depth));
  const ValueId first =
      reduce(b, Reduce::Kind::kSum, binary(b, kMul, slice(b, starts, 0, 0, depth), strides), Shape{0}, true);
  const ValueId places = binary(b, kAdd, first, offsets(b, sizes_of(b, update, 0, depth), strides));
  const ValueId rows = reshape_to(b, x, {shape_of_rows(b, size_product(b, x, 0, depth), x, depth)});
  return reshape_to(b, scatter_rows(b, rows, places, update), {shape});
}

// (x, dilations, the value between x's elements)
ValueId lower_dilate(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const ValueId given = c.list_input(1);
  require(b[given].dims()[0].is(b[x].rank()), "expected ", b[x].rank(), " dilations, got ", b[given].type);
  const ValueId dilations = c.expect(given, binary(b, kLess, b.integers({0}), given), "a dilation is not positive");
  const ValueId sizes = b.add(ShapeOf{}, {x});
  const ValueId last = binary(b, kMul, binary_scalar(b, kSub, sizes, 1), dilations);
  const ValueId shape = binary_scalar(b, kMax, binary_scalar(b, kAdd, last, 1), 0);
  const ValueId places = offsets(b, sizes, binary(b, kMul, strides_for(b, shape), dilations));
  const ValueId background = filled(b, c.input(2), shape);
  const ValueId flat = reshape_to(b, background, {size_product(b, background, 0, b[x].rank())});
  return reshape_to(b, scatter_rows(b, flat, places, x), {shape});
}

// Of matrices, with one element of `diagonal` for each of their rows.
ValueId with_diagonal(Builder& b, ValueId others, ValueId diagonal, ValueId columns) {
  const int rank = b[diagonal].rank();
  const ValueId rows = with_rank(b, count_up(b, sizes_of(b, diagonal, rank - 1, rank)), 2);
  return b.add(Select{}, {binary(b, kEqual, rows, count_up(b, columns)), with_rank(b, diagonal, rank + 1), others});
}

ValueId lower_matrix_diag(Context& c) {
  const ValueId diagonal = c.input(0);
  const int rank = c.b[diagonal].rank();
  const ValueId size = sizes_of(c.b, diagonal, rank - 1, rank);
  return with_diagonal(c.b, c.b.scalar(c.b[diagonal].dtype(), 0), diagonal, size);
}

ValueId lower_matrix_set_diag(Context& c) {
  Builder& b = c.b;
  const ValueId x = c.input(0);
  const int rank = b[x].rank();
  const ValueId rows = sizes_of(b, x, rank - 2, rank - 1);
  const ValueId columns = sizes_of(b, x, rank - 1, rank);
  const ValueId length = binary(b, kMin, rows, columns);
  const ValueId diagonal = reshape_to(b, c.input(1), {sizes_of(b, x, 0, rank - 2), length});
  const ValueId margins = concat(b, {b.integers(std::vector<int64_t>(2 * rank - 3, 0)), binary(b, kSub, rows, length)});
  return with_diagonal(b, x, b.add(Pad{}, {diagonal, margins}), columns);
}

constexpr Lowering kScatterLowerings[] = {
    {DILATE, 3, lower_dilate, Elements::kStored},
    {DYNAMIC_UPDATE_SLICE, 3, lower_dynamic_update_slice, Elements::kStored},
    {EMBEDDING_LOOKUP_SPARSE, 5, lower_embedding_lookup_sparse, Elements::kFloat},
    {MATRIX_DIAG, 1, lower_matrix_diag, Elements::kStored},
    {MATRIX_SET_DIAG, 2, lower_matrix_set_diag, Elements::kStored},
    {SCATTER_ND, 3, lower_scatter_nd, Elements::kStored},
    {SEGMENT_SUM, 2, lower_segment_sum},
    {SPARSE_TO_DENSE, 4, lower_sparse_to_dense, Elements::kStored},
    {UNSORTED_SEGMENT_MAX, 3, lower_unsorted_segments<Reduction::kMax>},
    {UNSORTED_SEGMENT_MIN, 3, lower_unsorted_segments<Reduction::kMin>},
    {UNSORTED_SEGMENT_PROD, 3, lower_unsorted_segments<Reduction::kMul>},
    {UNSORTED_SEGMENT_SUM, 3, lower_unsorted_segments<Reduction::kAdd>},
};

}  // namespace

Lowerings scatter_lowerings() { return kScatterLowerings; }

}  // namespace tercel::formats::tflite
