#include "formats/common/positions.h"

#include "ir/ops/expect.h"
#include "ir/ops/scatter.h"
#include "ir/ops/top_k.h"

namespace tercel::formats {

using namespace ir;
using enum BinaryKind;

ValueId provided(Builder& b, ValueId x, ValueId condition, std::string complaint) {
  if (!b[condition].known) return b.add(Expect{std::move(complaint)}, {x, condition});
  require(std::ranges::count(to_vector<uint8_t>(b[condition].known), 0) == 0, complaint);
  return x;
}

ValueId at_least(Builder& b, ValueId x, int64_t least, std::string_view what) {
  const ValueId bound = b.scalar(b[x].dtype(), static_cast<double>(least));
  return provided(b, x, binary(b, kLessEqual, bound, x), text(what, " must be at least ", least));
}

ValueId count_up(Builder& b, ValueId count) { return b.add(Range{}, {b.integers({0}), count, b.integers({1})}); }

ValueId laid_along(Builder& b, ValueId list, int axis, int rank) {
  return axis + 1 == rank ? list : unsqueeze(b, list, identity_permutation(rank - axis).slice(1, rank - axis));
}

ValueId coordinates(Builder& b, ValueId x, int axis) {
  return laid_along(b, count_up(b, axis_size(b, x, axis)), axis, b[x].rank());
}

ValueId other_axes(Builder& b, ValueId axes, int rank) {
  const int64_t count = std::ssize(b[axes].elements());
  require(count <= rank, "there are ", count, " axes for ", rank, " dimensions");
  const ValueId uses =
      b.add(ScatterNd{ScatterNd::Reduction::kAdd}, {b.integers(Shape::filled(rank, 0)), reshape(b, axes, {count, 1}),
                                                    b.integers(Shape::filled(static_cast<int>(count), 1))});
  const ValueId marks = provided(b, uses, binary_scalar(b, kLessEqual, uses, 1), "the axes repeat one");
  return b.add_node(TopK{.greatest = false}, {marks, b.integers({rank - count})})[TopK::kIndices];
}

ValueId drop_axes(Builder& b, ValueId x, ValueId axes) {
  if (const auto known = b[axes].integers()) return squeeze(b, x, *known);
  const ValueId shape = shape_of(b, x);
  const ValueId are_one = binary_scalar(b, kEqual, b.add(Gather{}, {shape, axes}), 1);
  const ValueId kept = b.add(Gather{}, {shape, other_axes(b, axes, b[x].rank())});
  return reshape_to(b, x, {provided(b, kept, are_one, "only an axis of size 1 can be dropped")});
}

ValueId insert_axes(Builder& b, ValueId x, ValueId axes) {
  if (const auto known = b[axes].integers()) return unsqueeze(b, x, *known);
  const int rank = b[x].rank() + static_cast<int>(b[axes].elements().size());
  check_rank(rank);
  const ValueId places = reshape(b, other_axes(b, axes, rank), {b[x].rank(), 1});
  return reshape_to(b, x, {b.add(ScatterNd{}, {b.integers(Shape::filled(rank, 1)), places, shape_of(b, x)})});
}

}  // namespace tercel::formats
