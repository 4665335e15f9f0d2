// MNN keeps with every tensor where its channels are. NC4HW4 is only a way to store NCHW, and has NCHW's dimensions.
// It still has to be followed, since some operators mean something else on it.
#pragma once

#include "formats/mnn/schema.h"
#include "ir/builder.h"

namespace tercel::formats::mnn {

using schema::Layout;

// A tensor of the file.
struct Operand {
  ir::ValueId value = ir::kNoValue;
  Layout layout = Layout::NCHW;
};

using Operands = std::vector<Operand>;

inline bool has_channels_last(Layout layout) { return layout == Layout::NHWC || layout == Layout::NHWC4; }

// The same elements with their channels where `layout` has them.
ir::ValueId in_layout(ir::Builder& b, const Operand& x, Layout layout);

}  // namespace tercel::formats::mnn
