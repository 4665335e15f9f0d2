// Operators on sliding windows that the IR has to spell out.
#pragma once

#include <vector>

#include "formats/common/term.h"

namespace tercel::formats {

// Where the windows lie along each spatial axis, for operators that pick their elements one by one.
struct Windows {
  ir::ValueIds counts;        // How many there are, as lists of one.
  std::vector<Term> sources;  // The taps' positions, which broadcast to [counts..., taps...]. Padding is outside.
};

// `taps` and `sizes` are lists with an entry for each spatial axis.
Windows slide(const ir::Window& window, Term taps, Term sizes);

// Where in the whole flattened x [batch, C, spatial...] each window has the first of its greatest elements.
Term max_indices(const ir::Pool& pool, Term x, bool column_major = false);

// The windows of x [batch, spatial..., C] as [batch, windows..., taps..., C], with `fill` for the padding.
Term image_to_windows(Term x, const ir::Window& window, const Shape& taps, double fill);
// Sums [batch, C * taps, windows] into [batch, C, sizes...]. `block` lists the taps along each axis.
Term columns_to_image(Term input, const ir::Window& window, Term block, Term sizes);

// A transposed convolution's weights, from [C, O / groups, taps...] to [O, taps..., C / groups].
ir::ValueId transposed_filters(ir::Builder& b, ir::ValueId weights, int64_t groups);

}  // namespace tercel::formats
