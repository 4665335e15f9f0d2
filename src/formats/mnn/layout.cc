#include "formats/mnn/layout.h"

#include "ir/compose.h"

namespace tercel::formats::mnn {

ir::ValueId in_layout(ir::Builder& b, const Operand& x, Layout layout) {
  if (has_channels_last(x.layout) == has_channels_last(layout) || b[x.value].rank() < 3) return x.value;
  return has_channels_last(layout) ? to_channels_last(b, x.value) : to_channels_first(b, x.value);
}

}  // namespace tercel::formats::mnn
