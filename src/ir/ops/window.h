// The sliding windows of convolution and pooling, over channels-last tensors: [batch, spatial..., channels].
#pragma once

#include <string>

#include "ir/type.h"

namespace tercel::ir {

enum class Padding {
  kExplicit,   // `pads_before` and `pads_after`.
  kSameUpper,  // Just enough for ceil(size / stride) results; an odd one goes after.
  kSameLower,  // The same; an odd one goes before.
};

// One spatial axis of a window over an input of known size. Tap t of result o is input o * stride + t * dilation -
// pad_before.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  int64_t extent() const { return (taps - 1) * dilation + 1; }
  int64_t source(int64_t result, int64_t tap) const { return result * stride + tap * dilation - pad_before; }
};

// Each list has one entry per spatial axis, or is empty for its default: strides and dilations of 1, no padding.
struct Window {
  Shape strides;
  Shape dilations;
  Padding padding = Padding::kExplicit;
  Shape pads_before;
  Shape pads_after;
  // Whether a last window that overhangs the padding gives a result, provided that it starts before the padding does.
  bool ceil_mode = false;

  // Throws unless the lists suit `spatial_rank` axes.
  void check(int spatial_rank) const;

  // Everything about `axis` but its sizes, with explicit padding.
  WindowAxis attributes(int axis, int64_t taps) const;
  WindowAxis resolve(int axis, int64_t input, int64_t taps) const;
  Dim output_size(int axis, const Dim& input, const Dim& taps) const;
};

std::string to_text(const Window& window);

using WindowAxes = std::array<WindowAxis, kMaxRank>;

// Calls `visit(pixel, tap)` for each tap of the result at `position` that lies in the input. Both count row-major over
// the spatial axes.
template <class Visit>
void for_each_tap(const WindowAxes& axes, const Shape& position, Visit&& visit, int axis = 0, int64_t pixel = 0,
                  int64_t tap = 0) {
  if (axis == position.rank()) return visit(pixel, tap);
  const WindowAxis& a = axes[axis];
  const int64_t start = a.source(position[axis], 0);
  for (int64_t t = start < 0 ? (a.dilation - 1 - start) / a.dilation : 0; t < a.taps; ++t) {
    const int64_t source = a.source(position[axis], t);
    if (source >= a.input) break;
    for_each_tap(axes, position, visit, axis + 1, pixel * a.input + source, tap * a.taps + t);
  }
}

// The spatial part of a channels-last shape, or of weights.
inline Shape spatial(const Shape& shape) { return shape.slice(1, shape.rank() - 1); }

}  // namespace tercel::ir
