// Axes and positions that may be computed in a run. The IR needs only ranks before that.
#pragma once

#include "formats/common/shapes.h"
#include "formats/tflite/context.h"

namespace tercel::formats::tflite {

inline bool is_known(Context& c, size_t index) { return c.b[c.input(index)].integers().has_value(); }

// An input of `count` axes among `rank`, as an int64 list that counts from the front.
ir::ValueId axes_input(Context& c, size_t index, int64_t count, int rank);

// x without the axes in input `index`, which have size 1. Those that are computed in a run must be distinct.
ir::ValueId without_axes(Context& c, ir::ValueId x, size_t index);

// x reshaped to its `rank` axes at which the bool list `kept` is true. The run fails with `complaint` if there are more
// or fewer.
ir::ValueId keep_axes(Context& c, ir::ValueId x, ir::ValueId kept, int rank, std::string complaint);

// x with `axis` replaced by two, [count, taps], where tap t of window w is x's element w * stride + t * dilation.
// `count` is a list of one.
ir::ValueId windows(ir::Builder& b, ir::ValueId x, int axis, ir::ValueId count, int64_t taps, int64_t stride,
                    int64_t dilation = 1);

}  // namespace tercel::formats::tflite
