#include "kernels/resize.h"

#include <utility>

#include "base/dtype.h"
#include "ir/ops/resize.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/runs.h"

namespace tercel::runtime {
namespace {

using Samples = std::vector<kernels::ResizeSample>;

Samples unchanged(int64_t size) {
  Samples samples(size);
  for (int64_t i = 0; i < size; ++i) samples[i] = {i, i, 0};
  return samples;
}

// Empty for the axes that stay as they are.
std::array<Samples, kMaxRank> samples_of(const ir::Resize& resize, const Binding& binding) {
  const Shape input = binding.operand(0).type.shape();
  const Shape output = binding.result().type.shape();
  const auto scales =
      binding.has_operand(2) ? to_vector<float>(binding.operand(2).known) : std::vector<float>(resize.axes.size());
  std::array<Samples, kMaxRank> samples;
  for (int i = 0; i < resize.axes.rank(); ++i) {
    const int64_t axis = resize.axes[i];
    bool changes = input[axis] != output[axis];
    for (int64_t position = 0; position < output[axis]; ++position) {
      const auto [low, high, weight] = resize.sample(position, input[axis], output[axis], scales[i]);
      samples[axis].push_back({low, high, weight});
      changes = changes || low != position || weight != 0;
    }
    if (!changes) samples[axis].clear();
  }
  return samples;
}

// Resamples [images, height, width, channels].
void emit_images(Binding& binding, bool is_linear, const Shape& shape, Samples rows, Samples columns, Slot input,
                 Slot output) {
  const auto element_size = static_cast<int64_t>(size_of(binding.result().dtype()));
  const int64_t pixel_bytes = shape[3] * element_size;
  const int64_t height = std::ssize(rows);
  const int64_t all_rows = shape[0] * height;
  kernels::ResizeGeometry geometry{.pixel_bytes = pixel_bytes,
                                   .input_pixel_stride = pixel_bytes,
                                   .input_row_stride = shape[2] * pixel_bytes,
                                   .output_pixel_stride = pixel_bytes,
                                   .output_row_stride = std::ssize(columns) * pixel_bytes};
  if (element_size == sizeof(float)) geometry.shuffles = kernels::find_shuffles(columns, shape[2], shape[3]);
  geometry.rows = std::move(rows);
  geometry.columns = std::move(columns);
  const int64_t input_bytes = shape[1] * geometry.input_row_stride;
  const int64_t output_bytes = height * geometry.output_row_stride;
  const auto kernel = is_linear ? kernels::linear_resize_kernel() : kernels::nearest_resize_kernel();
  binding.emit({.kernel = is_linear ? "resize linear" : "resize nearest",
                .tasks = binding.tasks_for(all_rows, nanoseconds_to_move(shape[0] * (input_bytes + 2 * output_bytes))),
                .scratch_bytes = is_linear ? 2 * geometry.line_bytes() : 0,
                .run = [=, geometry = std::move(geometry)](const Task& task) {
                  for_each_group(task.share_of(all_rows), height, [&](int64_t image, Interval part) {
                    kernel(geometry, task.at(input) + image * input_bytes, task.at(output) + image * output_bytes, part,
                           task.scratch);
                  });
                }});
}

}  // namespace

bool bind_resize(Binding& binding) {
  const auto* resize = binding.head().op.as<ir::Resize>();
  if (resize == nullptr) return false;
  const DType dtype = binding.result().dtype();
  const bool is_linear = resize->mode == ir::Resize::Mode::kLinear;
  if (is_linear && dtype != DType::kFloat32) return false;

  std::array<Samples, kMaxRank> samples = samples_of(*resize, binding);
  const auto is_done = [&] { return std::ranges::all_of(samples, &Samples::empty); };
  if (is_done()) binding.alias_result(binding.head().inputs[0]);

  // From the last axis on, two adjacent ones at a time.
  Shape shape = binding.operand(0).type.shape();
  Slot input = binding.operand_slot(0);
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (samples[axis].empty()) continue;
    const auto [outer, size, inner] = split_at(shape, axis);
    Samples columns = std::exchange(samples[axis], {});
    Samples rows;
    Shape images;
    shape[axis] = std::ssize(columns);
    constexpr int64_t kLeastRowLength = 128;
    if (axis > 0 && !samples[axis - 1].empty()) {
      images = {outer / shape[axis - 1], shape[axis - 1], size, inner};
      rows = std::exchange(samples[axis - 1], {});
      shape[axis - 1] = std::ssize(rows);
    } else if (inner >= kLeastRowLength) {
      images = {outer, size, 1, inner};
      rows = std::exchange(columns, unchanged(1));
    } else {
      images = {outer, 1, size, inner};
      rows = unchanged(1);
    }
    const Slot output = is_done() ? binding.result_slot()
                                  : binding.temporary(element_count(shape) * static_cast<int64_t>(size_of(dtype)));
    emit_images(binding, is_linear, images, std::move(rows), std::move(columns), input, output);
    input = output;
  }
  return true;
}

}  // namespace tercel::runtime
