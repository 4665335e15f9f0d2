#include "kernels/transpose.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "ir/ops/movement.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/line_step.h"
#include "runtime/steps/moves.h"
#include "runtime/steps/runs.h"

namespace tercel::runtime {
namespace {

// `loop` counts bytes. Its last axis is dense in the target, and another one is in the source.
void emit_matrices(Binding& binding, StridedLoop<2> loop, int64_t element_size) {
  const int64_t column_axis = std::ranges::find(loop.strides[0], element_size) - loop.strides[0].begin();
  kernels::Matrices whole{.rows = std::exchange(loop.shape.back(), 1),
                          .columns = std::exchange(loop.shape[column_axis], 1),
                          .source_stride = loop.step(0),
                          .target_stride = loop.strides[1][column_axis]};
  loop = {loop.shape, loop.strides};
  whole.source_step = loop.step(0);
  whole.target_step = loop.step(1);

  const int64_t count = element_count(loop.shape);
  const int64_t longer_side = std::max(whole.rows, whole.columns);
  const int64_t tasks =
      binding.tasks_for(std::max(count, longer_side), nanoseconds_to_move(2 * binding.result().type.byte_size()));
  // Where the matrices are too few to share out evenly, every task takes a part of each.
  const bool cuts_matrices = count < 4 * tasks && count % tasks != 0 && longer_side >= tasks;
  binding.emit({.kernel = text("transpose ", whole.rows, "x", whole.columns),
                .tasks = tasks,
                .run = [=, kernel = kernels::transpose_kernel(element_size), input = binding.operand_slot(0),
                        output = binding.result_slot()](const Task& task) {
                  kernels::Matrices part = whole;
                  const std::byte* source = task.at(input);
                  std::byte* target = task.at(output);
                  if (cuts_matrices) {
                    const Interval share = task.share_of(longer_side);
                    const bool cuts_rows = whole.rows == longer_side;
                    (cuts_rows ? part.rows : part.columns) = share.size();
                    source += share.begin * (cuts_rows ? whole.source_stride : element_size);
                    target += share.begin * (cuts_rows ? element_size : whole.target_stride);
                  }
                  const Interval matrices = cuts_matrices ? Interval{0, count} : task.share_of(count);
                  for_each_run(loop, matrices, [&](int64_t from, int64_t to, int64_t run) {
                    part.count = run;
                    kernel(part, source + from, target + to);
                  });
                }});
}

// An image in planes becomes one of pixels line by line, so that a chain can begin with it.
void emit_planes_to_pixels(Binding& binding, const Shape& shape, int64_t element_size) {
  const int64_t height = shape[1];
  const int64_t width = shape[2];
  const int64_t planes = shape[3];
  const int64_t line_bytes = width * planes * element_size;
  const auto run = [=, kernel = kernels::transpose_kernel(element_size)](const Task& /*task*/,
                                                                         const LineKernel::Band& band) {
    kernel({.rows = planes,
            .columns = band.lines.size() * width,
            .source_stride = height * width * element_size,
            .target_stride = planes * element_size,
            .count = 1},
           band.x.first + band.lines.begin * width * element_size, band.y + band.lines.begin * line_bytes);
  };
  emit_lines(binding, text("transpose ", planes, "x", height * width),
             {.input = binding.operand_slot(0),
              .output = binding.result_slot(),
              .images = shape[0],
              .axis = {.input = height, .output = height},
              .input_line_bytes = line_bytes,
              .output_line_bytes = line_bytes,
              .input_planes = planes,
              .nanoseconds = nanoseconds_to_move(2 * binding.result().type.byte_size()),
              .run = run});
}

}  // namespace

bool bind_transpose(Binding& binding) {
  const auto* transpose = binding.head().op.as<ir::Transpose>();
  if (transpose == nullptr) return false;
  const Shape shape = binding.result().type.shape();
  const Shape source_strides = permute(strides_of(binding.operand(0).type.shape()), transpose->permutation);
  StridedLoop<2> loop(shape, {source_strides, strides_of(shape)});
  if (loop.shape.rank() == 1) {
    binding.alias_result(binding.head().inputs[0]);
    return true;
  }

  auto element_size = static_cast<int64_t>(size_of(binding.result().dtype()));
  constexpr int64_t kMostPlanes = 4;
  if (std::ranges::equal(transpose->permutation, std::array{0, 2, 3, 1}) && shape[3] <= kMostPlanes &&
      shape[1] >= binding.threads() && kernels::transpose_kernel(element_size) != nullptr) {
    emit_planes_to_pixels(binding, shape, element_size);
    return true;
  }
  for (Shape& strides : loop.strides) {
    for (int64_t& stride : strides) stride *= element_size;
  }
  // Rows that stay whole are the elements.
  if (loop.step(0) == element_size) element_size *= std::exchange(loop.shape.back(), 1);
  if (kernels::transpose_kernel(element_size) != nullptr) {
    emit_matrices(binding, {loop.shape, loop.strides}, element_size);
  } else {
    emit_moves(binding, "transpose rows", {{shape, binding.operand_slot(0), source_strides}});
  }
  return true;
}

}  // namespace tercel::runtime
