#include "runtime/steps/depthwise_lines.h"

#include "base/check.h"
#include "base/strided.h"
#include "kernels/target.h"
#include "runtime/steps/epilogue.h"
#include "runtime/steps/line_step.h"

namespace tercel::runtime {

namespace {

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

}  // namespace

void emit_depthwise(Binding& binding, const ConvShape& conv, LineKernel kernel, int64_t block_lines) {
  constexpr double kNanosecondsPerTap = 0.4;
  const int64_t pixel_bytes = conv.output_channels * static_cast<int64_t>(size_of(binding.result().dtype()));
  const int64_t vectors = divide_up(binding.result().type.size(), kernels::float_lanes());
  kernel.input = bind_depthwise_input(binding, conv);
  kernel.output = binding.result_slot();
  kernel.images = conv.batch;
  kernel.axis = conv.vertical;
  kernel.input_line_bytes = conv.horizontal.input * pixel_bytes;
  kernel.output_line_bytes = conv.horizontal.output * pixel_bytes;
  kernel.reads_rings = true;
  kernel.nanoseconds = kNanosecondsPerTap * static_cast<double>(vectors) * static_cast<double>(conv.taps());
  emit_lines(binding, "depthwise " + to_text(conv) + epilogue_text(binding.group()), std::move(kernel),
             round_up(divide_up(conv.batch * conv.vertical.output, block_lines), binding.threads()));
}

}  // namespace tercel::runtime
