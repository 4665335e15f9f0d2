// The geometry of one- and two-dimensional convolutions, whatever their arithmetic.
#pragma once

#include <optional>
#include <string>

#include "ir/ops/window.h"
#include "runtime/binding.h"

namespace tercel::runtime {

struct ConvShape {
  int64_t batch = 1;
  ir::WindowAxis vertical;
  ir::WindowAxis horizontal;
  int64_t input_channels = 1;
  int64_t output_channels = 1;
  int64_t groups = 1;

  // Nothing unless the group's head is a convolution of one or two dimensions over some input. A single dimension is
  // the vertical one, along which work is cut.
  static std::optional<ConvShape> of(const Binding& binding);

  // Where each result needs just its own pixel, work can be cut anywhere: this makes all pixels one column.
  ConvShape with_pixels_as_lines() const;
  // For kernels that slide along lines: a single dimension is the horizontal one.
  ConvShape with_longest_lines() const;

  int64_t taps() const { return vertical.taps * horizontal.taps; }
  // The products in one result.
  int64_t depth() const { return taps() * input_channels / groups; }
  int64_t output_pixels() const { return batch * vertical.output * horizontal.output; }
  int64_t input_line() const { return horizontal.input * input_channels; }
  int64_t output_line() const { return horizontal.output * output_channels; }
  bool is_depthwise() const { return groups == input_channels && groups > 1; }
};

// "3x3 s2"
std::string to_text(const ConvShape& shape);

// Whether each result is the input at its own position.
inline bool is_identity(const ir::WindowAxis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
}

// The taps of the result at `position` that lie in the input.
Interval taps_inside(const ir::WindowAxis& axis, int64_t position);

// From the first window's start to the last one's end.
inline int64_t covered(const ir::WindowAxis& axis) { return (axis.output - 1) * axis.stride + axis.extent(); }

}  // namespace tercel::runtime
