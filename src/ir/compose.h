// Common operations spelled in the IR's operators, for readers and passes. None of them bakes in a dimension: sizes
// are asked of the tensor, and folded later where they are fixed.
#pragma once

#include "ir/builder.h"
#include "ir/ops.h"

namespace tercel::ir {

inline ValueId unary(Builder& b, UnaryKind kind, ValueId x, double alpha = 0, double beta = 0) {
  return b.add(Unary{kind, alpha, beta}, {x});
}
inline ValueId binary(Builder& b, BinaryKind kind, ValueId x, ValueId y) { return b.add(Binary{kind}, {x, y}); }
// With a scalar of x's type.
inline ValueId binary_scalar(Builder& b, BinaryKind kind, ValueId x, double y) {
  return binary(b, kind, x, b.scalar(b[x].dtype(), y));
}

// These three add nothing where they would change nothing.
ValueId cast(Builder& b, ValueId x, DType to);
ValueId transpose(Builder& b, ValueId x, const Shape& permutation);
ValueId concat(Builder& b, const ValueIds& parts, int axis = 0);

// [N, C, spatial...] to [N, spatial..., C], and back.
Shape channels_last_order(int rank);
ValueId to_channels_last(Builder& b, ValueId x);
ValueId to_channels_first(Builder& b, ValueId x);
ValueId swap_last_axes(Builder& b, ValueId x);

// The entries of a list at `indices`.
ValueId pick(Builder& b, ValueId list, std::span<const int64_t> indices);
// The sizes of x's axes [first, last), as an int64 list.
ValueId sizes_of(Builder& b, ValueId x, int first, int last);
// Their product, as a list of one.
ValueId size_product(Builder& b, ValueId x, int first, int last);

ValueId reshape(Builder& b, ValueId x, const Shape& shape);
// To the concatenation of int64 lists.
ValueId reshape_to(Builder& b, ValueId x, const ValueIds& size_lists);
// To [the axes before `axis`, the rest].
ValueId flatten(Builder& b, ValueId x, int axis);
// Axes may be negative. Those of `unsqueeze` count in the result.
ValueId squeeze(Builder& b, ValueId x, std::span<const int64_t> axes);
ValueId unsqueeze(Builder& b, ValueId x, std::span<const int64_t> axes);

// x[start:end] along one axis.
ValueId slice(Builder& b, ValueId x, int axis, int64_t start, int64_t end);
// Consecutive parts of `axis`, one for each entry of the list `sizes`.
ValueIds split(Builder& b, ValueId x, int axis, ValueId sizes);
// x repeated along each axis as often as the list `repeats` says.
ValueId tile(Builder& b, ValueId x, ValueId repeats);

ValueId reduce(Builder& b, Reduce::Kind kind, ValueId x, std::span<const int64_t> axes, bool keep_dims);

// Both on [N, H, W, C]. Channels are ordered (row in block, column in block, channel) or, if `channel_major`,
// (channel, row in block, column in block).
ValueId space_to_depth(Builder& b, ValueId x, int64_t block);
ValueId depth_to_space(Builder& b, ValueId x, int64_t block, bool channel_major = false);

}  // namespace tercel::ir
