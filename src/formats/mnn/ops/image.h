// What the operators on images share.
#pragma once

#include "formats/mnn/context.h"

namespace tercel::formats::mnn {

// The first input as [batch, height, width, channels]. One with its channels first may lack the last axes, which
// count as 1.
ir::ValueId image_input(Context& c);
// The reverse, for a result.
ir::ValueId image_result(Context& c, ir::ValueId y);

// Refuses a mode that it doesn't know.
bool is_same(schema::Padding padding);
ir::Window to_window(const schema::ConvShape& shape);

// A convolution's weights as ir::Conv takes them.
struct Filters {
  ir::ValueId weights;
  int64_t groups;
};

// `weights` is a list in the order [filters, channels of a group, taps...], of any type. `x` has its channels last.
Filters to_filters(Context& c, const schema::ConvShape& shape, ir::ValueId x, const Constants::Ptr& weights);

}  // namespace tercel::formats::mnn
