// Arithmetic on shapes and offsets that a run may decide.
#pragma once

#include "formats/common/positions.h"

namespace tercel::formats {

// x, provided that none of its integers is negative.
ir::ValueId non_negative(ir::Builder& b, ir::ValueId x, std::string_view what);

// The row-major strides for an int64 list of sizes.
ir::ValueId strides_for(ir::Builder& b, ir::ValueId sizes);

// An int64 tensor of shape `sizes`, in which each element is its position's dot product with `strides`.
ir::ValueId offsets(ir::Builder& b, ir::ValueId sizes, ir::ValueId strides);

// x with axes of size 1 appended, up to `rank`.
ir::ValueId with_rank(ir::Builder& b, ir::ValueId x, int rank);

// How far above the main diagonal each element of x's matrices is.
ir::ValueId diagonal_numbers(ir::Builder& b, ir::ValueId x);

// x without all axes of size 1. The run fails if an open one turns out to be such.
ir::ValueId drop_ones(ir::Builder& b, ir::ValueId x);

}  // namespace tercel::formats
