// The geometry of one- and two-dimensional convolutions, whatever their arithmetic.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/ops/window.h"
#include "kernels/rows.h"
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

// The input under some lines of a convolution's result, as the rows of a matrix product. Where windows reach into the
// padding, the band is first copied with its border, so that the product's inner loop has no special cases.
class Band {
 public:
  explicit Band(const ConvShape& shape, bool always_copy = false);

  bool is_copied() const { return is_copied_; }
  // The elements that a copy for this many lines of the result takes.
  int64_t copy_size(int64_t lines) const { return is_copied_ ? input_lines(lines) * line_ : 0; }
  // How many lines of results' worth of input the copies for two neighbouring bands have in common.
  int64_t halo_lines() const { return is_copied_ ? (shape_.vertical.extent() - 1) / shape_.vertical.stride : 0; }
  // Those of the first group of channels.
  std::vector<kernels::Run> runs() const;

  // The windows of `lines`. `fill(target, count)` writes padding and `copy(source, target, count)` input.
  template <class Input, class Copy, class FillFunction, class CopyFunction>
  kernels::Rows rows(const Input* image, Interval lines, Copy* scratch, FillFunction fill, CopyFunction copy) const {
    const ir::WindowAxis& vertical = shape_.vertical;
    const int64_t top = vertical.source(lines.begin, 0);
    if (!is_copied_) return rows_at(image + top * line_, lines.size());

    const int64_t left = std::min(shape_.horizontal.pad_before * shape_.input_channels, line_);
    const int64_t inside = std::min(shape_.input_line(), line_ - left);
    Copy* target = scratch;
    for (int64_t y = top; y < top + input_lines(lines.size()); ++y, target += line_) {
      if (y < 0 || y >= vertical.input) {
        fill(target, line_);
        continue;
      }
      fill(target, left);
      copy(image + y * shape_.input_line(), target + left, inside);
      fill(target + left + inside, line_ - left - inside);
    }
    return rows_at(scratch, lines.size());
  }

 private:
  int64_t input_lines(int64_t lines) const { return (lines - 1) * shape_.vertical.stride + shape_.vertical.extent(); }
  kernels::Rows rows_at(const void* start, int64_t lines) const;

  ConvShape shape_;
  bool is_copied_;
  int64_t line_;  // The elements in a line of the band.
};

}  // namespace tercel::runtime
