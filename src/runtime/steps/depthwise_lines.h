#pragma once

#include "kernels/depthwise.h"
#include "runtime/steps/windows.h"

namespace tercel::runtime {

// The lines of a depthwise convolution's result, whatever its arithmetic.
class DepthwiseLines {
 public:
  explicit DepthwiseLines(const ConvShape& conv);

  const kernels::DepthwiseShape& shape() const { return shape_; }
  int64_t tasks(const Binding& binding) const;

  // Calls `visit(input offset, lines of taps in the input, output offset)` for each line of the task.
  template <class Visit>
  void for_each(const Task& task, const Visit& visit) const {
    const Interval lines = task.share_of(batch_ * vertical_.output);
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      const int64_t y = line % vertical_.output;
      const Interval taps = taps_inside(vertical_, y);
      const int64_t source =
          line / vertical_.output * vertical_.input + (taps.size() > 0 ? vertical_.source(y, taps.begin) : 0);
      visit(source * shape_.input_width * shape_.channels, taps, line * shape_.output_width * shape_.channels);
    }
  }

 private:
  int64_t batch_;
  ir::WindowAxis vertical_;
  kernels::DepthwiseShape shape_{};
};

// The input with as many channels as the result. If each gives several, a step repeats them.
Slot bind_depthwise_input(Binding& binding, const ConvShape& conv);

}  // namespace tercel::runtime
