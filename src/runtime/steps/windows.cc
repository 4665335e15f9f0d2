#include "runtime/steps/windows.h"

#include "base/check.h"
#include "ir/ops/linear.h"

namespace tercel::runtime {
namespace {

// From the first window's start to the last one's end.
int64_t covered(const ir::WindowAxis& axis) { return (axis.output - 1) * axis.stride + axis.extent(); }

bool reaches_padding(const ir::WindowAxis& axis) { return axis.pad_before > 0 || covered(axis) > axis.input; }

}  // namespace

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

Band::Band(const ConvShape& shape, bool always_copy)
    : shape_(shape),
      is_copied_(always_copy || reaches_padding(shape.vertical) || reaches_padding(shape.horizontal)),
      line_(is_copied_ ? checked_mul(covered(shape.horizontal), shape.input_channels) : shape.input_line()) {
  element_count({covered(shape.vertical), line_});  // Throws if the padding is absurd.
}

std::vector<kernels::Run> Band::runs() const {
  const int64_t length = shape_.input_channels / shape_.groups;
  std::vector<kernels::Run> runs;
  for (int64_t y = 0; y < shape_.vertical.taps; ++y) {
    for (int64_t x = 0; x < shape_.horizontal.taps; ++x) {
      const int64_t offset =
          y * shape_.vertical.dilation * line_ + x * shape_.horizontal.dilation * shape_.input_channels;
      if (!runs.empty() && runs.back().offset + runs.back().length == offset) {
        runs.back().length += length;
      } else {
        runs.push_back({offset, length});
      }
    }
  }
  return runs;
}

kernels::Rows Band::rows_at(const void* start, int64_t lines) const {
  return {.data = start,
          .count = lines * shape_.horizontal.output,
          .stride = shape_.horizontal.stride * shape_.input_channels,
          .per_line = shape_.horizontal.output,
          .line_stride = shape_.vertical.stride * line_};
}

}  // namespace tercel::runtime
