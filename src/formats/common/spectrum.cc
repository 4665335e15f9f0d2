#include "formats/common/spectrum.h"

#include "formats/common/positions.h"
#include "ir/ops/fft.h"

namespace tercel::formats {

using namespace ir;
using enum BinaryKind;

ValueId as_complex(Builder& b, ValueId x, ValueId length) {
  const ValueId missing = binary(b, kSub, b.integers({2}), axis_size(b, x, 3));
  const ValueId fits = binary_scalar(b, kEqual, binary_scalar(b, kFloorDiv, missing, 2), 0);
  const ValueId pads = concat(b, {b.integers(Shape::filled(6, 0)), binary(b, kSub, length, axis_size(b, x, 2)),
                                  provided(b, missing, fits, "the last axis must have a size of 1 or 2")});
  return b.add(Pad{}, {x, pads});
}

ValueId one_sided_length(Builder& b, ValueId length) {
  return binary_scalar(b, kAdd, binary_scalar(b, kDiv, length, 2), 1);
}

ValueId spectrum(Builder& b, ValueId x, ValueId length, bool one_sided) {
  const ValueId full = b.add(Fft{}, {as_complex(b, x, length)});
  return one_sided ? b.add(Slice{}, {full, b.integers({0}), one_sided_length(b, length), b.integers({2})}) : full;
}

ValueId short_time_spectrum(Builder& b, ValueId signal, ValueId step, ValueId length, ValueId window, bool one_sided) {
  if (b[signal].rank() == 2) signal = unsqueeze(b, signal, Shape{2});  // As PyTorch exports a real one.
  require(b[signal].rank() == 3, "expected a signal [batch, length, 1 or 2], got the shape ", b[signal].dims());
  const ValueId samples = axis_size(b, signal, 1);
  step = at_least(b, step, 1, "the frame step");
  length = at_least(b, length, 1, "the frame length");

  const ValueId slack = binary(b, kSub, samples, length);
  const ValueId end = provided(b, binary_scalar(b, kAdd, slack, 1), binary(b, kLessEqual, length, samples),
                               "the signal is shorter than a frame");
  const ValueId starts = laid_along(b, b.add(Range{}, {b.integers({0}), end, step}), 0, 2);
  ValueId frames = b.add(Gather{.axis = 1}, {signal, binary(b, kAdd, starts, count_up(b, length))});
  if (window != kNoValue) {
    frames = binary(b, kMul, frames, reshape_to(b, cast(b, window, b[signal].dtype()), {length, b.integers({1})}));
  }
  return spectrum(b, frames, length, one_sided);
}

}  // namespace tercel::formats
