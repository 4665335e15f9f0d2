#include "kernels/pool.h"

#include "base/text.h"
#include "ir/ops/pool.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/runs.h"

namespace tercel::runtime {
namespace {

std::vector<kernels::PoolSpan> spans_of(const ir::Pool& pool, const ir::WindowAxis& axis) {
  std::vector<kernels::PoolSpan> spans(axis.output);
  for (int64_t position = 0; position < axis.output; ++position) {
    const auto taps_before = [&](int64_t bound) {
      return std::min(axis.taps, divide_up(std::max<int64_t>(bound - axis.source(position, 0), 0), axis.dilation));
    };
    const int64_t skipped = taps_before(0);
    const int64_t count = taps_before(axis.input) - skipped;
    spans[position] = {count > 0 ? axis.source(position, skipped) : 0, count,
                       1 / static_cast<float>(std::max<int64_t>(pool.counted_taps(axis, position), 1))};
  }
  return spans;
}

}  // namespace

bool bind_pool(Binding& binding) {
  const auto* pool = binding.head().op.as<ir::Pool>();
  if (pool == nullptr || pool->taps.rank() > 2) return false;
  const ir::TensorType& type = binding.operand(0).type;
  const bool is_max = pool->kind == ir::Pool::Kind::kMax;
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
  const int64_t input_bytes = y.input * geometry.input_row_stride * element_size;
  const int64_t output_bytes = y.output * geometry.output_row_stride * element_size;
  const int64_t all_rows = shape[0] * y.output;
  // Every input row is read by each window that covers it.
  const auto reads = static_cast<double>(divide_up(std::min(y.taps, y.input), y.stride));
  const double nanoseconds =
      reads * nanoseconds_to_move(type.byte_size()) + nanoseconds_to_move(shape[0] * output_bytes);

  binding.emit({.kernel = text(is_max ? "max" : "average", " pool ", y.taps, "x", x.taps, " s", x.stride),
                .tasks = binding.tasks_for(all_rows, nanoseconds),
                .scratch_bytes = geometry.scratch_bytes(element_size),
                .run = [=, rows = spans_of(*pool, y), columns = spans_of(*pool, x), input = binding.operand_slot(0),
                        output = binding.result_slot()](const Task& task) {
                  kernels::PoolGeometry with_spans = geometry;
                  with_spans.rows = rows.data();
                  with_spans.columns = columns.data();
                  for_each_group(task.share_of(all_rows), y.output, [&](int64_t image, Interval part) {
                    kernel(with_spans, task.at(input) + image * input_bytes, task.at(output) + image * output_bytes,
                           part, task.scratch);
                  });
                }});
  return true;
}

}  // namespace tercel::runtime
