#include "runtime/steps/depthwise_lines.h"

#include "base/check.h"
#include "base/strided.h"
#include "kernels/target.h"

namespace tercel::runtime {

DepthwiseLines::DepthwiseLines(const ConvShape& conv) : batch_(conv.batch), vertical_(conv.vertical) {
  const ir::WindowAxis& horizontal = conv.horizontal;
  const int64_t channels = conv.output_channels;
  shape_ = {.channels = channels,
            .input_width = horizontal.input,
            .output_width = horizontal.output,
            .taps_high = vertical_.taps,
            .taps_wide = horizontal.taps,
            .stride = horizontal.stride,
            .dilation = horizontal.dilation,
            .pad_left = horizontal.pad_before,
            .input_pixel_stride = channels,
            .output_pixel_stride = channels,
            .tap_line_stride = vertical_.dilation * horizontal.input * channels};
}

int64_t DepthwiseLines::tasks(const Binding& binding) const {
  constexpr double kNanosecondsPerTap = 0.4;
  const int64_t lines = batch_ * vertical_.output;
  const int64_t vectors = lines * shape_.output_width * divide_up(shape_.channels, kernels::float_lanes());
  return binding.tasks_for(lines, kNanosecondsPerTap * static_cast<double>(vectors) *
                                      static_cast<double>(shape_.taps_high * shape_.taps_wide));
}

Slot bind_depthwise_input(Binding& binding, const ConvShape& conv) {
  const Slot x = binding.operand_slot(0);
  const int64_t multiplier = conv.output_channels / conv.input_channels;
  if (multiplier == 1) return x;

  const ir::TensorType& type = binding.operand(0).type;
  const StridedLoop<2> loop({type.size(), multiplier}, {Shape{1, 0}, Shape{multiplier, 1}});
  const Slot repeated = binding.temporary(checked_mul(type.byte_size(), multiplier));
  binding.emit({.kernel = "repeat channels",
                .tasks = binding.tasks_for(loop.rows(), static_cast<double>(type.size() * multiplier)),
                .run = [=, size = size_of(type.dtype)](const Task& task) {
                  copy_rows(loop, task.share_of(loop.rows()), task.at(x), task.at(repeated), size);
                }});
  return repeated;
}

}  // namespace tercel::runtime
