#include "runtime/steps/windows.h"

#include "base/check.h"
#include "ir/ops/linear.h"

namespace tercel::runtime {

std::optional<ConvShape> ConvShape::of(const Binding& binding) {
  const auto* const conv = binding.head().op.as<ir::Conv>();
  if (conv == nullptr || binding.operand(0).rank() > 4 || binding.operand(0).type.size() == 0) return std::nullopt;
  const Shape x = binding.operand(0).type.shape();
  const Shape weights = binding.operand(1).type.shape();
  const ir::WindowAxes axes = conv->resolve(x, weights);
  ConvShape shape{x[0], axes[0], axes[1], x.back(), weights[0], conv->groups};
  if (shape.vertical.input == 1 && is_identity(shape.vertical)) std::swap(shape.vertical, shape.horizontal);
  return shape;
}

ConvShape ConvShape::with_pixels_as_lines() const {
  if (!is_identity(vertical) || !is_identity(horizontal)) return *this;
  return {1, {.input = output_pixels(), .output = output_pixels()}, {}, input_channels, output_channels, groups};
}

ConvShape ConvShape::with_longest_lines() const {
  if (horizontal.input != 1 || !is_identity(horizontal)) return *this;
  return {batch, horizontal, vertical, input_channels, output_channels, groups};
}

std::string to_text(const ConvShape& shape) {
  const int64_t stride = std::max(shape.vertical.stride, shape.horizontal.stride);
  const int64_t dilation = std::max(shape.vertical.dilation, shape.horizontal.dilation);
  return text(shape.vertical.taps, "x", shape.horizontal.taps, stride > 1 ? text(" s", stride) : "",
              dilation > 1 ? text(" d", dilation) : "",
              shape.groups > 1 && !shape.is_depthwise() ? text(" g", shape.groups) : "");
}

Interval taps_inside(const ir::WindowAxis& axis, int64_t position) {
  const int64_t start = axis.source(position, 0);
  const auto taps_before = [&](int64_t bound) {
    const int64_t distance = std::max<int64_t>(bound - start, 0);
    return std::min(axis.dilation == 1 ? distance : divide_up(distance, axis.dilation), axis.taps);
  };
  return {taps_before(0), taps_before(axis.input)};
}

}  // namespace tercel::runtime
