#include "formats/common/movement.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "base/check.h"

namespace tercel::formats {

using namespace ir;
using enum BinaryKind;

namespace {

class StridedSlice {
 public:
  StridedSlice(Builder& b, ValueId x, const Subscripts& subscripts) : b_(b), x_(x), given_(subscripts) {}

  ValueId lower() {
    const auto count = static_cast<int>(b_[given_.begin].elements().size());
    require(count <= 2 * kMaxRank && b_[given_.end].dims()[0].is(count) && b_[given_.strides].dims()[0].is(count),
            "begin, end and strides have the shapes ", b_[given_.begin].dims(), ", ", b_[given_.end].dims(), " and ",
            b_[given_.strides].dims());
    const uint32_t all = (1U << count) - 1;
    const uint32_t ellipses = given_.ellipsis_mask & all;
    const int named_axes = count - std::popcount(ellipses | (given_.new_axis_mask & all));
    const int other_axes = b_[x_].rank() - named_axes;
    require(std::popcount(ellipses) <= 1, "there is more than one ellipsis");
    require(other_axes >= 0, "the shape ", b_[x_].dims(), " has too few dimensions for ", named_axes, " subscripts");

    Shape new_axes;
    Shape dropped_axes;
    int axis = 0;
    for (int i = 0; i < count; ++i) {
      if (is_set(given_.ellipsis_mask, i)) {
        axis += other_axes;
      } else if (is_set(given_.new_axis_mask, i)) {
        new_axes.push_back(axis - dropped_axes.rank() + new_axes.rank());
      } else if (is_set(given_.shrink_axis_mask, i)) {
        dropped_axes.push_back(axis);
        add_index(i, axis++);
      } else {
        add_range(i, axis++);
      }
    }
    const ValueId result = squeeze(b_, sliced(), dropped_axes);
    return new_axes.empty() ? result : unsqueeze(b_, result, new_axes);
  }

 private:
  static bool is_set(int32_t mask, int bit) { return (mask >> bit & 1) != 0; }
  ValueId entry(ValueId list, int i) { return pick(b_, list, Shape{i}); }
  ValueId minus_one_if_negative(ValueId x) { return binary_scalar(b_, kMin, unary(b_, UnaryKind::kSign, x), 0); }

  void add(int axis, ValueId start, ValueId end, ValueId step) {
    axes_.push_back(axis);
    starts_.push_back(start);
    ends_.push_back(end);
    steps_.push_back(step);
  }

  // One long step from the index reaches nothing else. It leads away from the end that the index counts from, so that
  // an index out of range gives nothing, which then can't be squeezed.
  void add_index(int i, int axis) {
    const ValueId index = is_set(given_.begin_mask, i) ? b_.integers({0}) : entry(given_.begin, i);
    const ValueId far =
        b_.add(Select{}, {binary_scalar(b_, kLess, index, 0), b_.integers({-kFar}), b_.integers({kFar})});
    add(axis, index, far, far);
  }

  // Where a range starts, counted from the front: in [0, size] or, if it steps backwards, in [-1, size - 1].
  ValueId position_of(ValueId start, int axis, ValueId step) {
    const ValueId size = sizes_of(b_, x_, axis, axis + 1);
    const ValueId position = binary(b_, kSub, start, binary(b_, kMul, minus_one_if_negative(start), size));
    const ValueId least = minus_one_if_negative(step);
    return binary(b_, kMax, binary(b_, kMin, position, binary(b_, kAdd, size, least)), least);
  }

  void add_range(int i, int axis) {
    const bool from_edge = is_set(given_.begin_mask, i);
    const bool to_edge = is_set(given_.end_mask, i);
    const ValueId step = entry(given_.strides, i);
    if (from_edge && to_edge && b_[step].scalar() == 1) return;

    const ValueId ahead = binary_scalar(b_, kMul, unary(b_, UnaryKind::kSign, step), kFar);
    const ValueId start = from_edge ? unary(b_, UnaryKind::kNeg, ahead) : entry(given_.begin, i);
    ValueId end = to_edge ? ahead : entry(given_.end, i);
    if (given_.end_is_offset && !to_edge) {
      // `end` is then a distance from the start. A sum below 0 lies before the front, and doesn't count from the back.
      end = binary(b_, kAdd, end, position_of(start, axis, step));
      end = b_.add(Select{}, {binary_scalar(b_, kLess, end, 0), b_.integers({-kFar}), end});
    }
    add(axis, start, end, step);
  }

  ValueId sliced() {
    if (axes_.empty()) return x_;
    return b_.add(Slice{}, {x_, concat(b_, starts_), concat(b_, ends_), b_.integers(axes_), concat(b_, steps_)});
  }

  Builder& b_;
  ValueId x_;
  Subscripts given_;
  Shape axes_;
  ValueIds starts_, ends_, steps_;
};

}  // namespace

// Sums and products, unlike a select, keep the other sizes known while `rest` is not.
ValueId fill_in(Builder& b, ValueId sizes, ValueId rest) {
  const ValueId is_open = cast(b, binary_scalar(b, kEqual, sizes, -1), DType::kInt64);
  return binary(b, kAdd, sizes, binary(b, kMul, is_open, binary_scalar(b, kAdd, rest, 1)));
}

ValueId sized_slice(Builder& b, ValueId x, ValueId begin, ValueId given) {
  const Dims starts = b[begin].elements();
  const Dims lengths = b[given].elements();
  const auto check = [&](bool fits) {
    require(fits, "a slice of size ", lengths, " from ", starts, " doesn't fit in the shape ", b[x].dims());
  };
  check(starts.size() == b[x].dims().size() && lengths.size() == starts.size());

  const ValueId sizes = non_negative(b, fill_in(b, given, binary(b, kSub, b.add(ShapeOf{}, {x}), begin)), "a size");
  const ValueId part =
      b.add(Slice{}, {x, begin, binary(b, kAdd, begin, sizes), b.integers(identity_permutation(b[x].rank()))});
  check(std::ranges::equal(b[part].dims(), b[sizes].elements(), &Dim::may_be));
  // A slice stops at the end of an axis without complaint. The reshape fails instead.
  return b[part].type.is_static() ? part : reshape_to(b, part, {sizes});
}

ValueId strided_slice(Builder& b, ValueId x, const Subscripts& subscripts) {
  return StridedSlice(b, x, subscripts).lower();
}

ValueId reverse(Builder& b, ValueId x, ValueId axes) {
  const size_t count = b[axes].elements().size();
  const ValueId minus_ones = b.integers(std::vector<int64_t>(count, -1));
  return b.add(Slice{}, {x, minus_ones, b.integers(std::vector<int64_t>(count, -kFar)), axes, minus_ones});
}

ValueId reverse_sequences(Builder& b, ValueId batch, ValueId list, int64_t batch_axis, int64_t sequence_axis) {
  const int rank = b[batch].rank();
  Shape order = {normalize_axis(batch_axis, rank), normalize_axis(sequence_axis, rank)};
  require(order[0] != order[1], "the batch and the sequence are both axis ", order[0]);
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != order[0] && axis != order[1]) order.push_back(axis);
  }
  const ValueId x = transpose(b, batch, order);
  const ValueId size = sizes_of(b, x, 1, 2);
  const ValueId given = with_rank(b, non_negative(b, list, "a length"), 2);
  const ValueId lengths =
      provided(b, given, binary(b, kLessEqual, given, size), "a length is greater than the sequence's");
  const ValueId steps = count_up(b, size);
  const ValueId mirrored = binary(b, kSub, binary_scalar(b, kSub, lengths, 1), steps);
  const ValueId sources = b.add(Select{}, {binary(b, kLess, steps, lengths), mirrored, steps});
  return transpose(b, b.add(Gather{1, 1}, {x, sources}), inverse_permutation(order));
}

// Each element is picked from its offset in x.
ValueId transpose_by(Builder& b, ValueId x, ValueId given) {
  const int rank = b[x].rank();
  const ValueId matches = binary(b, kEqual, with_rank(b, given, 2), b.integers(identity_permutation(rank)));
  const ValueId order =
      provided(b, given, reduce(b, Reduce::Kind::kMax, matches, Shape{0}, false), "an axis is repeated");
  const ValueId shape = b.add(ShapeOf{}, {x});
  const ValueId sizes = b.add(Gather{}, {shape, order});
  const ValueId sources = offsets(b, sizes, b.add(Gather{}, {strides_for(b, shape), order}));
  return b.add(Gather{}, {reshape_to(b, x, {size_product(b, x, 0, rank)}), sources});
}

ValueId margins(Builder& b, ValueId pairs, int first, int count, int rank) {
  const int64_t zero = 2 * count;
  std::vector<int64_t> sources(2 * rank, zero);
  for (int i = 0; i < count; ++i) {
    sources[first + i] = 2 * i;
    sources[rank + first + i] = 2 * i + 1;
  }
  return pick(b, concat(b, {reshape(b, cast(b, pairs, DType::kInt64), {zero}), b.integers({0})}), sources);
}

ValueId space_to_ordered_depth(Builder& b, ValueId x, int64_t block, bool channel_major) {
  const ValueId y = space_to_depth(b, x, block);
  if (!channel_major) return y;
  const ValueId by_place = reshape_to(b, y, {sizes_of(b, y, 0, 3), b.integers({block * block}), axis_size(b, x, 3)});
  const ValueId by_channel = swap_last_axes(b, by_place);
  return reshape_to(b, by_channel, {shape_of(b, y)});
}

BatchBlocks::BatchBlocks(Builder& b, const Dims& dims, ValueId block) : b_(b) {
  const Dims sizes = b[block].elements();
  const std::string complaint = text("blocks of shape ", sizes, " don't suit the shape ", dims);
  require(!sizes.empty() && dims.size() == sizes.size() + 2, complaint);
  block_ = provided(b, block, binary(b, kLess, b.integers({0}), block), complaint);
  for (int i = 0; i < std::ssize(sizes); ++i) order_.push_back(2 * i + 2);
  order_.push_back(0);
  for (int i = 0; i <= std::ssize(sizes); ++i) order_.push_back(2 * i + 1);
}

ValueId BatchBlocks::scaled_sizes(ValueId x, BinaryKind kind) const {
  const ValueId sizes = sizes_of(b_, x, 1, b_[x].rank());
  return binary(b_, kind, sizes, concat(b_, {block_, b_.integers({1})}));
}

ValueId BatchBlocks::scaled_batch(ValueId x, BinaryKind kind) const {
  const ValueId batch = axis_size(b_, x, 0);
  return binary(b_, kind, batch, reduce(b_, Reduce::Kind::kProduct, block_, Shape{0}, true));
}

ValueId BatchBlocks::to_batch(ValueId x) const {
  const ValueId sizes = scaled_sizes(x, kDiv);
  const ValueId moved_shape = concat(b_, {block_, axis_size(b_, x, 0), sizes});
  const ValueId apart = reshape_to(b_, x, {pick(b_, moved_shape, inverse_permutation(order_))});
  const ValueId moved = transpose(b_, apart, order_);
  return reshape_to(b_, moved, {scaled_batch(x, kMul), sizes});
}

ValueId BatchBlocks::to_space(ValueId x, ValueId crops) const {
  const ValueId batch = scaled_batch(x, kDiv);
  const ValueId apart = reshape_to(b_, x, {block_, batch, sizes_of(b_, x, 1, b_[x].rank())});
  const ValueId moved = transpose(b_, apart, inverse_permutation(order_));
  const ValueId whole = reshape_to(b_, moved, {batch, scaled_sizes(x, kMul)});
  return b_.add(Pad{}, {whole, binary_scalar(b_, kMul, crops, -1)});
}

Picks::Picks(Builder& b, ValueId x, ValueId indices, int axis) : offsets(b.scalar(DType::kInt64, 0)) {
  const int depth = b[indices].rank();
  rows = reshape_to(b, x, {size_product(b, x, 0, depth), sizes_of(b, x, depth, b[x].rank())});
  // Looking an index up checks it, and counts a negative one from the end.
  const auto advance = [&](int along, ValueId steps) {
    const ValueId places = count_up(b, axis_size(b, x, along));
    const ValueId table = binary(b, kMul, places, size_product(b, x, along + 1, depth));
    offsets = binary(b, kAdd, b.add(Gather{}, {table, steps}), offsets);
  };
  for (int other = 0; other < depth; ++other) {
    if (other != axis) advance(other, coordinates(b, indices, other));
  }
  advance(axis, indices);
}

ValueId gather_along(Builder& b, ValueId x, ValueId indices, int axis) {
  const Picks picks(b, x, indices, axis);
  return b.add(Gather{}, {picks.rows, picks.offsets});
}

ValueId one_hot(Builder& b, ValueId indices, ValueId depth, int64_t axis) {
  const int rank = b[indices].rank() + 1;
  const ValueId classes = cast(b, count_up(b, cast(b, depth, DType::kInt64)), b[indices].dtype());
  const ValueId along_axis = laid_along(b, classes, normalize_axis(axis, rank), rank);
  return binary(b, kEqual, unsqueeze(b, indices, Shape{axis}), along_axis);
}

}  // namespace tercel::formats
