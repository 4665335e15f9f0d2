#include "formats/tflite/ops/axes.h"

#include "ir/ops/top_k.h"

namespace tercel::formats::tflite {

using namespace ir;
using enum BinaryKind;

ValueId axes_input(Context& c, size_t index, int64_t count, int rank) {
  Builder& b = c.b;
  const ValueId given = c.input(index);
  require(is_integer(b[given].dtype()), "expected integers in input ", index, ", got ", b[given].type);
  require(rank > 0, "a scalar has no axes");
  const ValueId axes = reshape(b, cast(b, given, DType::kInt64), {count});
  const ValueId not_below = binary(b, kLessEqual, b.integers({-rank}), axes);
  const ValueId in_range = binary(b, kAnd, not_below, binary_scalar(b, kLess, axes, rank));
  return binary_scalar(b, kFloorMod, c.expect(axes, in_range, text("an axis is out of range for rank ", rank)), rank);
}

ValueId without_axes(Context& c, ValueId x, size_t index) {
  Builder& b = c.b;
  const int rank = b[x].rank();
  if (is_known(c, index)) return squeeze(b, x, c.known_integers(index, "axes"));
  const int64_t count = std::ssize(b[c.input(index)].elements());
  require(count <= rank, "the shape ", b[x].dims(), " doesn't have ", count, " axes");
  const ValueId listed = with_rank(b, axes_input(c, index, count, rank), 2);
  const ValueId matches = binary(b, kEqual, listed, b.integers(identity_permutation(rank)));
  const ValueId kept = unary(b, UnaryKind::kNot, reduce(b, Reduce::Kind::kMax, matches, Shape{0}, false));
  return keep_axes(c, x, kept, rank - static_cast<int>(count), "an axis is repeated");
}

ValueId keep_axes(Context& c, ValueId x, ValueId kept, int rank, std::string complaint) {
  Builder& b = c.b;
  const ValueId ones = cast(b, kept, DType::kInt64);
  const ValueId fits = binary_scalar(b, kEqual, reduce(b, Reduce::Kind::kSum, ones, Shape{0}, true), rank);
  const ValueId checked = c.expect(ones, fits, std::move(complaint));
  const ValueId axes = b.add_node(TopK{}, {checked, b.integers({rank})})[TopK::kIndices];
  return reshape_to(b, x, {b.add(Gather{}, {b.add(ShapeOf{}, {x}), axes})});
}

ValueId windows(Builder& b, ValueId x, int axis, ValueId count, int64_t taps, int64_t stride, int64_t dilation) {
  const ValueId sizes = concat(b, {count, b.integers({taps})});
  return b.add(Gather{axis}, {x, offsets(b, sizes, b.integers({stride, dilation}))});
}

}  // namespace tercel::formats::tflite
