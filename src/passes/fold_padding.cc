// Zeros around an image, which the window that reads them can supply itself.
#include "passes/rules.h"

namespace tercel::passes {
namespace {

// Windows bound their attributes, and gain nothing from padding on this scale.
constexpr int64_t kMaxFoldedPadding = 1 << 10;

// The amounts of a Pad that only adds `zero`, and only along spatial axes.
std::optional<std::vector<int64_t>> spatial_zeros(const Rewriter& r, const Node* node, double zero) {
  const auto* pad = op_of<ir::Pad>(node);
  if (pad == nullptr || pad->mode != ir::Pad::Mode::kConstant) return std::nullopt;
  if ((node->input(2) == kNoValue ? 0.0 : r[node->input(2)].scalar()) != zero) return std::nullopt;
  auto pads = r[node->input(1)].integers();
  const size_t rank = r[node->output()].rank();
  for (size_t i = 0; pads && i < pads->size(); ++i) {
    const bool is_spatial = i % rank != 0 && i % rank != rank - 1;
    if ((*pads)[i] < 0 || (*pads)[i] > (is_spatial ? kMaxFoldedPadding : 0)) return std::nullopt;
  }
  return pads;
}

// The same window over `image`, with its padding written out.
std::optional<ir::Window> with_explicit_padding(const ir::Window& window, const ir::Dims& image, const Shape& taps) {
  if (window.ceil_mode) return std::nullopt;
  ir::Window result{.strides = window.strides, .dilations = window.dilations};
  for (int axis = 0; axis < taps.rank(); ++axis) {
    ir::WindowAxis resolved = window.attributes(axis, taps[axis]);
    if (window.padding != ir::Padding::kExplicit) {
      // At a stride of 1, "same" padding doesn't depend on the size.
      const ir::Dim& size = image[axis + 1];
      if (size.is(0) || (!size.is_number() && resolved.stride != 1)) return std::nullopt;
      resolved = window.resolve(axis, size.is_number() ? size.number() : 1, taps[axis]);
    }
    if (std::max(resolved.pad_before, resolved.pad_after) > kMaxFoldedPadding) return std::nullopt;
    result.pads_before.push_back(resolved.pad_before);
    result.pads_after.push_back(resolved.pad_after);
  }
  return result;
}

bool has_padding(const ir::Window& window) {
  const Shape none = Shape::filled(window.pads_before.rank(), 0);
  return window.pads_before != none || window.pads_after != none;
}

ir::Window widened(ir::Window window, std::span<const int64_t> pads) {
  for (int axis = 0; axis < window.pads_before.rank(); ++axis) {
    window.pads_before[axis] += pads[axis + 1];
    window.pads_after[axis] += pads[pads.size() / 2 + axis + 1];
  }
  return window;
}

}  // namespace

// conv(pad(x)) -> conv(x), with more padding
// average_pool(pad(x)) -> the same, if all of its padding can count. A maximum ignores padding, but not zeros.
ValueId fold_padding(Rewriter& r, const Node& node) {
  const auto* conv = node.op.as<ir::Conv>();
  const auto* pool = node.op.as<ir::Pool>();
  const bool sums =
      conv != nullptr ? r[node.input(1)].type.is_static() : pool != nullptr && pool->kind == ir::Pool::Kind::kAverage;
  if (!sums) return kNoValue;
  const Node* pad = r.producer(node.input(0));
  const auto pads = spatial_zeros(r, pad, conv != nullptr && conv->integers ? conv->integers->x_zero : 0);
  if (!pads) return kNoValue;

  const Shape taps = conv != nullptr ? ir::spatial(r[node.input(1)].type.shape()) : pool->taps;
  const auto window =
      with_explicit_padding(conv != nullptr ? conv->window : pool->window, r[node.input(0)].dims(), taps);
  if (!window) return kNoValue;
  ValueIds inputs = node.inputs;
  inputs[0] = pad->input(0);
  if (conv != nullptr) {
    ir::Conv padded = *conv;
    padded.window = widened(*window, *pads);
    return r.add(padded, inputs);
  }
  if (!pool->count_padding && has_padding(*window)) return kNoValue;
  ir::Pool padded = *pool;
  padded.window = widened(*window, *pads);
  padded.count_padding = true;
  return r.add(padded, inputs);
}

}  // namespace tercel::passes
