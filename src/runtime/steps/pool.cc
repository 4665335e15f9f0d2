#include "kernels/pool.h"

#include "base/text.h"
#include "ir/ops/pool.h"
#include "kernels/byte_reduce.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/bytes.h"
#include "runtime/steps/line_step.h"
#include "runtime/steps/windows.h"

namespace tercel::runtime {
namespace {

std::vector<kernels::PoolSpan> spans_of(const ir::Pool& pool, const ir::WindowAxis& axis) {
  std::vector<kernels::PoolSpan> spans(axis.output);
  for (int64_t position = 0; position < axis.output; ++position) {
    const Interval taps = taps_inside(axis, position);
    spans[position] = {taps.size() > 0 ? axis.source(position, taps.begin) : 0, taps.size(),
                       1 / static_cast<float>(std::max<int64_t>(pool.counted_taps(axis, position), 1))};
  }
  return spans;
}

std::vector<int64_t> divisors_of(const ir::Pool& pool, const ir::WindowAxis& axis) {
  std::vector<int64_t> divisors(axis.output);
  for (int64_t i = 0; i < axis.output; ++i) divisors[i] = std::max<int64_t>(pool.counted_taps(axis, i), 1);
  return divisors;
}

bool bind_byte_average(Binding& binding, const ir::Pool& pool) {
  const ir::TensorType& type = binding.operand(0).type;
  const ir::WindowAxes axes = pool.resolve(type.shape());
  const ir::WindowAxis y = axes[0];
  const ir::WindowAxis x = axes[1];
  if (y.taps > kernels::kMostAveragedTaps / x.taps || type.size() == 0) return false;
  const int64_t channels = type.shape().back();
  const int64_t line = x.input * channels;
  const int64_t all_rows = type.shape()[0] * y.output;
  const int64_t reads = binding.result().type.size() * y.taps * x.taps;
  binding.emit({.kernel = text("byte average pool ", y.taps, "x", x.taps, " s", x.stride),
                .tasks = binding.tasks_for(all_rows, nanoseconds_to_move(reads)),
                .run = [=, kernel = kernels::byte_reduce_kernels().average_columns, rows = spans_of(pool, y),
                        columns = spans_of(pool, x), heights = divisors_of(pool, y), widths = divisors_of(pool, x),
                        size = type.size(), flip = flip_of(type.dtype), input = binding.operand_slot(0),
                        output = binding.result_slot()](const Task& task) {
                  const uint8_t* const bytes = task.at<uint8_t>(input);
                  const Interval share = task.share_of(all_rows);
                  uint8_t* result = task.at<uint8_t>(output) + share.begin * x.output * channels;
                  for (int64_t row = share.begin; row < share.end; ++row) {
                    const int64_t i = row % y.output;
                    const uint8_t* const top = bytes + (row / y.output * y.input + rows[i].first) * line;
                    for (int64_t j = 0; j < x.output; ++j, result += channels) {
                      kernel({top + columns[j].first * channels,
                              bytes + size,
                              {rows[i].count, y.dilation * line},
                              {columns[j].count, x.dilation * channels},
                              channels,
                              flip},
                             heights[i] * widths[j], result);
                    }
                  }
                }});
  return true;
}

}  // namespace

bool bind_pool(Binding& binding) {
  const auto* pool = binding.head().op.as<ir::Pool>();
  if (pool == nullptr || pool->taps.rank() > 2) return false;
  const ir::TensorType& type = binding.operand(0).type;
  const bool is_max = pool->kind == ir::Pool::Kind::kMax;
  if (!is_max && is_byte(type.dtype)) return bind_byte_average(binding, *pool);
  const auto kernel = is_max ? kernels::max_pool_kernel(type.dtype) : kernels::average_pool_kernel(type.dtype);
  if (kernel == nullptr) return false;

  const Shape shape = type.shape();
  const int64_t channels = shape.back();
  const auto element_size = static_cast<int64_t>(size_of(type.dtype));
  const ir::WindowAxes axes = pool->resolve(shape);
  // A sequence is a column, which threads can share, unless its pixels are too short to be rows.
  constexpr int64_t kLeastRowBytes = 512;
  const bool is_row = pool->taps.rank() == 1 && channels * element_size < kLeastRowBytes;
  const ir::WindowAxis y = axes[is_row ? 1 : 0];
  const ir::WindowAxis x = axes[is_row ? 0 : 1];
  const kernels::PoolGeometry geometry{.row_dilation = y.dilation,
                                       .column_dilation = x.dilation,
                                       .column_taps = x.taps,
                                       .column_stride = x.stride,
                                       .pad_left = x.pad_before,
                                       .input_width = x.input,
                                       .output_width = x.output,
                                       .channels = channels,
                                       .input_pixel_stride = channels,
                                       .input_row_stride = x.input * channels,
                                       .output_pixel_stride = channels,
                                       .output_row_stride = x.output * channels};
  // Every input row is read by each window that covers it.
  const auto reads = static_cast<double>(divide_up(std::min(y.taps, y.input), y.stride));
  const auto run = [=, rows = spans_of(*pool, y), columns = spans_of(*pool, x)](const Task& task,
                                                                                const LineKernel::Band& band) {
    kernels::PoolGeometry with_spans = geometry;
    with_spans.rows = rows.data();
    with_spans.columns = columns.data();
    kernel(with_spans, band.x.first, band.y, band.lines, task.scratch);
  };
  emit_lines(binding, text(is_max ? "max" : "average", " pool ", y.taps, "x", x.taps, " s", x.stride),
             {.input = binding.operand_slot(0),
              .output = binding.result_slot(),
              .images = shape[0],
              .axis = y,
              .input_line_bytes = geometry.input_row_stride * element_size,
              .output_line_bytes = geometry.output_row_stride * element_size,
              .scratch_bytes = geometry.scratch_bytes(element_size),
              .nanoseconds = reads * nanoseconds_to_move(type.byte_size()) +
                             nanoseconds_to_move(binding.result().type.byte_size()),
              .run = run});
  return true;
}

}  // namespace tercel::runtime
