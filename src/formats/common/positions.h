// Indices and axes as values of the graph, so that they may depend on what a run is given.
#pragma once

#include <string>

#include "base/check.h"
#include "ir/compose.h"

namespace tercel::formats {

inline ir::ValueId shape_of(ir::Builder& b, ir::ValueId x) { return b.add(ir::ShapeOf{}, {x}); }
// As a list of one.
inline ir::ValueId axis_size(ir::Builder& b, ir::ValueId x, int axis) { return ir::sizes_of(b, x, axis, axis + 1); }

// x, in a run where all of `condition` holds. Any other fails with `complaint`.
ir::ValueId provided(ir::Builder& b, ir::ValueId x, ir::ValueId condition, std::string complaint);
// x, provided that none of its elements is below `least`.
ir::ValueId at_least(ir::Builder& b, ir::ValueId x, int64_t least, std::string_view what);

// [0, 1, ..., count - 1]
ir::ValueId count_up(ir::Builder& b, ir::ValueId count);
// A list as [n, 1, ..., 1], to be broadcast along `axis` of a tensor of that rank.
ir::ValueId laid_along(ir::Builder& b, ir::ValueId list, int axis, int rank);
// Each element's index along `axis`, in a shape that broadcasts to x's.
ir::ValueId coordinates(ir::Builder& b, ir::ValueId x, int axis);

// The axes of a tensor of that rank that are not in the list, in order. It must name none twice.
ir::ValueId other_axes(ir::Builder& b, ir::ValueId axes, int rank);
// Like ir::squeeze and ir::unsqueeze, for a list of which only the length need be known.
ir::ValueId drop_axes(ir::Builder& b, ir::ValueId x, ir::ValueId axes);
ir::ValueId insert_axes(ir::Builder& b, ir::ValueId x, ir::ValueId axes);

}  // namespace tercel::formats
