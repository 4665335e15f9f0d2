// Ways to move elements that several formats have. Lists are int64, and may be computed in a run.
#pragma once

#include "formats/common/shapes.h"

namespace tercel::formats {

// As a slice's bound, this lies past the end of any axis, and its negative before the start.
inline constexpr int64_t kFar = kMaxElements + 1;

// The list `sizes` with `rest` in place of each -1.
ir::ValueId fill_in(ir::Builder& b, ir::ValueId sizes, ir::ValueId rest);

// The part of x from `begin`, which is not negative, on. It must fit. A size of -1 stands for all that is left.
ir::ValueId sized_slice(ir::Builder& b, ir::ValueId x, ir::ValueId begin, ir::ValueId given);

// x[...] in Python's notation, where entry i of the lists and bit i of each mask make up the i-th subscript: a range,
// an index, a new axis or the ellipsis.
struct Subscripts {
  ir::ValueId begin, end, strides;
  int32_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask;
  bool end_is_offset = false;  // Whether `end` counts from the start.
};
ir::ValueId strided_slice(ir::Builder& b, ir::ValueId x, const Subscripts& subscripts);

ir::ValueId reverse(ir::Builder& b, ir::ValueId x, ir::ValueId axes);
// Each item of the batch has as many of its first elements reversed as the list says.
ir::ValueId reverse_sequences(ir::Builder& b, ir::ValueId batch, ir::ValueId list, int64_t batch_axis,
                              int64_t sequence_axis);

// By a list of axes that only a run decides. ir::transpose is much faster.
ir::ValueId transpose_by(ir::Builder& b, ir::ValueId x, ir::ValueId given);

// From a pair (before, after) for each of `count` axes from `first` on, to ir::Pad's list for all `rank` axes.
ir::ValueId margins(ir::Builder& b, ir::ValueId pairs, int first, int count, int rank);

// The inverse of ir::depth_to_space, in either of its orders.
ir::ValueId space_to_ordered_depth(ir::Builder& b, ir::ValueId x, int64_t block, bool channel_major);

// Moves between [batch, spatial..., C] and [block * batch, spatial / block..., C].
class BatchBlocks {
 public:
  // Throws unless `block` has a size for each spatial axis of `dims`.
  BatchBlocks(ir::Builder& b, const ir::Dims& dims, ir::ValueId block);

  ir::ValueId to_batch(ir::ValueId x) const;
  // `crops` is a list like ir::Pad's.
  ir::ValueId to_space(ir::ValueId x, ir::ValueId crops) const;

 private:
  // The sizes of x's spatial axes and channels, the former multiplied or divided by the block's.
  ir::ValueId scaled_sizes(ir::ValueId x, BinaryKind kind) const;
  ir::ValueId scaled_batch(ir::ValueId x, BinaryKind kind) const;

  ir::Builder& b_;
  ir::ValueId block_;
  // Takes [batch, rows, row in block, columns, column in block, C] to [row in block, column in block, batch, rows,
  // columns, C], and likewise for other ranks.
  Shape order_;
};

// A slice of x for each of the indices: the one at the index's own position, but along `axis` at its value.
struct Picks {
  ir::ValueId rows;     // x, with the axes that the indices have as one.
  ir::ValueId offsets;  // Into those, in the shape of the indices.

  Picks(ir::Builder& b, ir::ValueId x, ir::ValueId indices, int axis);
  // The offsets, as ir::ScatterNd takes them.
  ir::ValueId places(ir::Builder& b) const { return unsqueeze(b, offsets, Shape{-1}); }
};
ir::ValueId gather_along(ir::Builder& b, ir::ValueId x, ir::ValueId indices, int axis);

// Bools with a new axis of size `depth`, true where the position along it is the index.
ir::ValueId one_hot(ir::Builder& b, ir::ValueId indices, ir::ValueId depth, int64_t axis);

}  // namespace tercel::formats
