#include <cstring>

#include "runtime/steps/binders.h"
#include "runtime/steps/float_product.h"
#include "runtime/steps/tiling.h"
#include "runtime/steps/windows.h"

namespace tercel::runtime {

bool bind_conv(Binding& binding) {
  const std::optional<ConvShape> found = ConvShape::of(binding);
  const std::optional<Activation> activation = Activation::of(binding.group());
  if (!found || !activation || binding.result().dtype() != DType::kFloat32) return false;

  const ConvShape shape = found->with_pixels_as_lines();
  const Band band(shape);
  const FloatProduct product(band.runs(), shape.output_channels, *activation, shape.groups,
                             shape.input_channels / shape.groups);
  const Tiling tiling(binding, {.images = shape.batch,
                                .lines = shape.vertical.output,
                                .rows_per_line = shape.horizontal.output,
                                .panels = product.panels(),
                                .input_bytes_per_line = 4 * shape.vertical.stride * shape.input_line(),
                                .output_bytes_per_line = 4 * shape.output_line(),
                                .weight_bytes = 4 * product.packed_size(),
                                .halo_lines = band.halo_lines(),
                                .nanoseconds = product.nanoseconds(shape.output_pixels())});

  const Slot weights = bind_weights(binding, product.layout(WeightOrder::by_columns(shape.depth())));
  const Slot x = binding.operand_slot(0);
  const Slot residual = binding.slot_of(binding.group().residual);
  const Slot y = binding.result_slot();
  const auto run = [=](const Task& task) {
    tiling.for_each_block(task, [&](int64_t image, Interval lines, Interval panels) {
      const kernels::Rows windows = band.rows(
          task.at<const float>(x) + image * shape.vertical.input * shape.input_line(), lines,
          reinterpret_cast<float*>(task.scratch),
          [](float* target, int64_t count) { std::fill_n(target, count, 0.0F); },
          [](const float* source, float* target, int64_t count) { std::copy_n(source, count, target); });
      const int64_t offset = (image * shape.vertical.output + lines.begin) * shape.output_line();
      product.multiply(windows, task.at<float>(weights), panels, task.at<float>(y) + offset,
                       residual ? task.at<float>(residual) + offset : nullptr);
    });
  };
  binding.emit({"conv " + to_text(shape) + epilogue_text(binding.group()), tiling.tasks(),
                4 * band.copy_size(tiling.most_lines()), run});
  return true;
}

}  // namespace tercel::runtime
