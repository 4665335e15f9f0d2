// MNN keeps with every tensor where its channels are. NC4HW4 is only a way to store NCHW, and has NCHW's dimensions.
// It still has to be followed, since some operators mean something else on it.
#pragma once

#include <optional>

#include "formats/mnn/schema.h"
#include "ir/builder.h"

namespace tercel::formats::mnn {

using schema::Layout;

// A tensor array, in the most definite form that is known before a run.
struct Array {
  enum Form : uint8_t {
    kUnwritten,  // Nothing is known of its items. The operand's value is their number, as an int64 list of one.
    kListed,     // The value is the same, and they are `items`, which may differ in shape.
    kStacked,    // The value has them along its first axis.
  };

  Form form = kUnwritten;
  bool grows = false;  // When an item is written beyond its end.
  ir::ValueIds items;
};

// A tensor of the file.
struct Operand {
  ir::ValueId value = ir::kNoValue;
  Layout layout = Layout::NCHW;
  std::optional<Array> array;  // Only the operators that are meant for arrays are given one.
};

using Operands = std::vector<Operand>;

inline bool has_channels_last(Layout layout) { return layout == Layout::NHWC || layout == Layout::NHWC4; }

// The same elements with their channels where `layout` has them.
ir::ValueId in_layout(ir::Builder& b, const Operand& x, Layout layout);

}  // namespace tercel::formats::mnn
