#include <limits>

#include "passes/rules.h"

namespace tercel::passes {

// Without strides, a transposed convolution is a plain one with mirrored weights, which has the better kernels.
ValueId untranspose_convolution(Rewriter& r, const Node& node) {
  const auto* const op = node.op.as<ir::ConvTranspose>();
  if (op == nullptr || op->integers || op->window.padding != ir::Padding::kExplicit || node.input(3) != kNoValue ||
      !r[node.inputs[1]].constant || r.is_shared(node.inputs[1])) {
    return kNoValue;
  }
  const Shape taps = ir::spatial(r[node.inputs[1]].type.shape());
  ir::Window window{.dilations = op->window.dilations};
  Shape axes;
  for (int i = 0; i < taps.rank(); ++i) {
    const ir::WindowAxis axis = op->window.attributes(i, taps[i]);
    window.pads_before.push_back(axis.extent() - 1 - axis.pad_before);
    window.pads_after.push_back(axis.extent() - 1 - axis.pad_after +
                                (op->output_padding.empty() ? 0 : op->output_padding[i]));
    if (axis.stride != 1 || window.pads_before[i] < 0 || window.pads_after[i] < 0) return kNoValue;
    // A plain convolution multiplies for each pixel of its result, and a transposed one for each of its input.
    const bool grows = window.pads_before[i] + window.pads_after[i] >= axis.extent();
    if (grows) return kNoValue;
    axes.push_back(1 + i);
  }
  const auto each = [&](int64_t number) { return r.integers(Shape::filled(taps.rank(), number)); };
  const ValueId mirrored = r.add(
      ir::Slice{}, {node.inputs[1], each(-1), each(std::numeric_limits<int64_t>::min()), r.integers(axes), each(-1)});
  return r.add(ir::Conv{window, op->groups}, {node.inputs[0], mirrored, node.input(2)});
}

}  // namespace tercel::passes
