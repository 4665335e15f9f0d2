#include "ir/ops/pool.h"

#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/process.h"

namespace tercel::ir {

std::string Pool::describe() const {
  return text(kind == Kind::kMax ? "max_pool" : "average_pool", " taps=", taps, window,
              count_padding ? " count_padding" : "");
}

TensorType Pool::infer(const Operands& in) const {
  in.expect_at_most(1);
  TensorType type = in[0].type;
  require(is_float(type.dtype) || size_of(type.dtype) <= (kind == Kind::kMax ? 4 : 2), "can't pool ", type.dtype);
  require(!taps.empty() && type.rank() == taps.rank() + 2, "a window of ", taps, " doesn't suit an input of shape ",
          type.dims);
  window.check(taps.rank());
  element_count(taps);
  for (int axis = 0; axis < taps.rank(); ++axis) {
    type.dims[axis + 1] = window.output_size(axis, type.dims[axis + 1], taps[axis]);
  }
  return type;
}

WindowAxes Pool::resolve(const Shape& x) const {
  WindowAxes axes;
  for (int axis = 0; axis < taps.rank(); ++axis) axes[axis] = window.resolve(axis, x[axis + 1], taps[axis]);
  return axes;
}

int64_t Pool::counted_taps(const WindowAxis& axis, int64_t position) const {
  const auto taps_before = [&](int64_t bound) {
    return std::min(axis.taps, divide_up(std::max<int64_t>(bound - axis.source(position, 0), 0), axis.dilation));
  };
  return count_padding ? taps_before(axis.input + axis.pad_after) : taps_before(axis.input) - taps_before(0);
}

void Pool::evaluate(Call& call) const {
  const Shape& shape = call.input(0).shape;
  const WindowAxes axes = resolve(shape);
  const int64_t channels = shape.back();
  const int64_t image_size = strides_of(shape)[0];
  const bool is_max = kind == Kind::kMax;
  // An average of integers is their exact sum, divided with ties away from zero.
  const bool rounds = !is_float(call.input(0).dtype());
  const double* x = call.read<double>(0).data();
  double* result = call.write<double>().data();

  for (int64_t image = 0; image < shape[0]; ++image, x += image_size) {
    for_each_position(spatial(call.output().shape), [&](const Shape& position) {
      Interrupter::poll();
      std::fill_n(result, channels, is_max ? -std::numeric_limits<double>::infinity() : 0.0);
      for_each_tap(axes, position, [&](int64_t pixel, int64_t /*tap*/) {
        for (int64_t c = 0; c < channels; ++c) {
          const double value = x[pixel * channels + c];
          result[c] = is_max ? std::max(result[c], value) : result[c] + value;
        }
      });
      if (!is_max) {
        int64_t count = 1;
        for (int axis = 0; axis < position.rank(); ++axis) count *= counted_taps(axes[axis], position[axis]);
        for (int64_t c = 0; c < channels; ++c) {
          const double average = result[c] / static_cast<double>(std::max<int64_t>(count, 1));
          result[c] = rounds ? std::round(average) : average;
        }
      }
      result += channels;
    });
  }
}

}  // namespace tercel::ir
