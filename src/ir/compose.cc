#include "ir/compose.h"

#include <bitset>
#include <numeric>

#include "base/check.h"

namespace tercel::ir {
namespace {

using enum BinaryKind;

std::bitset<kMaxRank> axis_set(std::span<const int64_t> axes, int rank) {
  check_rank(rank);
  std::bitset<kMaxRank> set;
  for (const int64_t axis : axes) set.set(normalize_axis(axis, rank));
  return set;
}

ValueId size_of_axis(Builder& b, ValueId x, int axis) { return sizes_of(b, x, axis, axis + 1); }

ValueId scaled_size(Builder& b, ValueId x, int axis, BinaryKind kind, int64_t factor) {
  return binary(b, kind, size_of_axis(b, x, axis), b.integers({factor}));
}

void check_blocks(const Value& x, int64_t block) {
  require(x.rank() == 4, "expected 4 dimensions, got the shape ", x.dims());
  require(block >= 1, "the block size is ", block);
}

}  // namespace

ValueId cast(Builder& b, ValueId x, DType to) { return b[x].dtype() == to ? x : b.add(Cast{to}, {x}); }

ValueId transpose(Builder& b, ValueId x, const Shape& permutation) {
  return permutation == identity_permutation(b[x].rank()) ? x : b.add(Transpose{permutation}, {x});
}

ValueId concat(Builder& b, const ValueIds& parts, int axis) {
  return parts.size() == 1 ? parts[0] : b.add(Concat{axis}, parts);
}

Shape channels_last_order(int rank) {
  require(rank >= 2, "expected batch and channel axes, got ", rank, " dimensions");
  Shape order = identity_permutation(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

ValueId to_channels_last(Builder& b, ValueId x) { return transpose(b, x, channels_last_order(b[x].rank())); }

ValueId to_channels_first(Builder& b, ValueId x) {
  return transpose(b, x, inverse_permutation(channels_last_order(b[x].rank())));
}

ValueId swap_last_axes(Builder& b, ValueId x) {
  require(b[x].rank() >= 2, "expected a matrix, got the shape ", b[x].dims());
  Shape order = identity_permutation(b[x].rank());
  std::swap(order.end()[-1], order.end()[-2]);
  return transpose(b, x, order);
}

ValueId pick(Builder& b, ValueId list, std::span<const int64_t> indices) {
  return b.add(Gather{}, {list, b.integers(indices)});
}

ValueId sizes_of(Builder& b, ValueId x, int first, int last) {
  require(first >= 0 && first <= last && last <= b[x].rank(), "the shape ", b[x].dims(), " has too few dimensions");
  return pick(b, b.add(ShapeOf{}, {x}), identity_permutation(last).slice(first, last));
}

ValueId size_product(Builder& b, ValueId x, int first, int last) {
  ValueId product = b.integers({1});
  for (int axis = first; axis < last; ++axis) product = binary(b, kMul, product, size_of_axis(b, x, axis));
  return product;
}

ValueId reshape(Builder& b, ValueId x, const Shape& shape) { return b.add(Reshape{}, {x, b.integers(shape)}); }

ValueId reshape_to(Builder& b, ValueId x, const ValueIds& size_lists) {
  return b.add(Reshape{}, {x, concat(b, size_lists)});
}

ValueId flatten(Builder& b, ValueId x, int axis) {
  return reshape_to(b, x, {size_product(b, x, 0, axis), size_product(b, x, axis, b[x].rank())});
}

ValueId squeeze(Builder& b, ValueId x, std::span<const int64_t> axes) {
  const auto dropped = axis_set(axes, b[x].rank());
  Shape kept;
  for (int axis = 0; axis < b[x].rank(); ++axis) {
    require(!dropped[axis] || b[x].dims()[axis].may_be(1), "can't squeeze axis ", axis, " of the shape ", b[x].dims());
    if (!dropped[axis]) kept.push_back(axis);
  }
  return dropped.none() ? x : reshape_to(b, x, {pick(b, b.add(ShapeOf{}, {x}), kept)});
}

ValueId unsqueeze(Builder& b, ValueId x, std::span<const int64_t> axes) {
  const int rank = b[x].rank();
  const int new_rank = rank + static_cast<int>(axes.size());
  const auto added = axis_set(axes, new_rank);
  require(added.count() == axes.size(), "the axes ", axes, " repeat one");
  Shape sources;
  for (int axis = 0, next = 0; axis < new_rank; ++axis) sources.push_back(added[axis] ? rank : next++);
  const ValueId sizes_then_one = concat(b, {b.add(ShapeOf{}, {x}), b.integers({1})});
  return reshape_to(b, x, {pick(b, sizes_then_one, sources)});
}

ValueId slice(Builder& b, ValueId x, int axis, int64_t start, int64_t end) {
  return b.add(Slice{}, {x, b.integers({start}), b.integers({end}), b.integers({axis})});
}

ValueIds split(Builder& b, ValueId x, int axis, ValueId sizes) {
  check_axis(axis, b[x].rank());
  if (b[sizes].rank() != 1 || !b[sizes].type.is_static()) unsupported("a split into sizes of type ", b[sizes].type);
  sizes = cast(b, sizes, DType::kInt64);
  ValueIds parts;
  ValueId start = b.integers({0});
  // Long lists are not tracked, so their entries are looked up here.
  const Tensor stored = b[sizes].constant ? b[sizes].constant->load() : Tensor();
  for (int64_t i = 0; i < b[sizes].type.size(); ++i) {
    const ValueId size = stored ? b.integers({stored.values<int64_t>()[i]}) : pick(b, sizes, Shape{i});
    require(b[size].scalar().value_or(0) >= 0, "part ", i, " has a negative size");
    const ValueId end = binary(b, kAdd, start, size);
    parts.push_back(b.add(Slice{}, {x, start, end, b.integers({axis})}));
    start = end;
  }
  // Slices stop at the end of the axis without complaint. This reshape fails instead, now or once the sizes are known.
  const Dim total = b[start].elements()[0];
  require(total.may_be(b[x].dims()[axis]), "parts of ", total, " in all don't make up a size of ", b[x].dims()[axis]);
  if (!parts.empty() && !total.is(b[x].dims()[axis])) {
    const ValueId whole = reshape_to(b, x, {sizes_of(b, x, 0, axis), start, sizes_of(b, x, axis + 1, b[x].rank())});
    ValueIds last = b.producer(parts.back())->inputs;
    last[0] = whole;
    parts.back() = b.add(Slice{}, last);
  }
  return parts;
}

ValueId tile(Builder& b, ValueId x, ValueId repeats) {
  const int rank = b[x].rank();
  const Dims counts = b[repeats].elements();
  require(b[repeats].rank() == 1 && std::ssize(counts) == rank, "expected ", rank, " repeat counts, got ", counts);
  repeats = cast(b, repeats, DType::kInt64);
  for (int axis = 0; axis < rank; ++axis) {
    if (counts[axis].is(1)) continue;
    const ValueId count = pick(b, repeats, Shape{axis});
    const ValueId before = sizes_of(b, x, 0, axis);
    const ValueId repeated =
        b.add(Broadcast{}, {unsqueeze(b, x, Shape{axis}), concat(b, {before, count, sizes_of(b, x, axis, rank)})});
    x = reshape_to(b, repeated,
                   {before, binary(b, kMul, count, size_of_axis(b, x, axis)), sizes_of(b, x, axis + 1, rank)});
  }
  return x;
}

ValueId reduce(Builder& b, Reduce::Kind kind, ValueId x, std::span<const int64_t> axes, bool keep_dims) {
  const ValueId reduced = b.add(Reduce{kind}, {x, b.integers(axes)});
  return keep_dims ? reduced : squeeze(b, reduced, axes);
}

ValueId space_to_depth(Builder& b, ValueId x, int64_t block) {
  check_blocks(b[x], block);
  const ValueId batch = size_of_axis(b, x, 0);
  const ValueId rows = scaled_size(b, x, 1, kDiv, block);
  const ValueId columns = scaled_size(b, x, 2, kDiv, block);
  const ValueId side = b.integers({block});
  const ValueId blocks = reshape_to(b, x, {batch, rows, side, columns, side, size_of_axis(b, x, 3)});
  return reshape_to(b, transpose(b, blocks, {0, 1, 3, 2, 4, 5}),
                    {batch, rows, columns, scaled_size(b, x, 3, kMul, checked_mul(block, block))});
}

ValueId depth_to_space(Builder& b, ValueId x, int64_t block, bool channel_major) {
  check_blocks(b[x], block);
  const ValueId pixels = sizes_of(b, x, 0, 3);
  const ValueId channels = scaled_size(b, x, 3, kDiv, checked_mul(block, block));
  const ValueId square = b.integers({block, block});
  const ValueId spread = channel_major ? transpose(b, reshape_to(b, x, {pixels, channels, square}), {0, 1, 4, 2, 5, 3})
                                       : transpose(b, reshape_to(b, x, {pixels, square, channels}), {0, 1, 3, 2, 4, 5});
  return reshape_to(b, spread, {binary(b, kMul, pixels, b.integers({1, block, block})), channels});
}

}  // namespace tercel::ir
