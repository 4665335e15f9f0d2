#include "runtime/steps/product.h"

#include <algorithm>

#include "base/check.h"
#include "runtime/steps/tiling.h"

namespace tercel::runtime {
namespace {

Slot bind_product_weights(Binding& binding, const std::shared_ptr<const Product>& product, const WeightOrder& order) {
  const auto pack = [=, matrix_bytes = binding.operand(1).type.byte_size() / order.matrices](
                        const void* weights, const void* bias, Interval parts, std::byte* target) {
    for (int64_t part = parts.begin; part < parts.end; ++part) {
      const int64_t matrix = part / product->panels();
      product->pack(order, static_cast<const std::byte*>(weights) + matrix * matrix_bytes,
                    order.with_bias ? bias : nullptr, part % product->panels(),
                    target + matrix * product->packed_bytes());
    }
  };
  return bind_weights(
      binding, {text(product->layout_name(), " by ", order.name), checked_mul(order.matrices, product->packed_bytes()),
                order.matrices * product->panels(), pack});
}

}  // namespace

std::vector<DepthBlock> cut_into_blocks(std::span<const kernels::Run> runs, int64_t max_depth, int64_t granule) {
  int64_t depth = 0;
  for (const kernels::Run& run : runs) depth += run.length;
  std::vector<DepthBlock> blocks(divide_up(depth, max_depth));
  const kernels::Run* next = runs.data();
  kernels::Run rest{0, 0};
  for (int64_t i = 0; i < std::ssize(blocks); ++i) {
    const Interval granules = even_part(divide_up(depth, granule), std::ssize(blocks), i);
    blocks[i].depth = {granules.begin * granule, std::min(granules.end * granule, depth)};
    for (int64_t missing = blocks[i].depth.size(); missing > 0;) {
      if (rest.length == 0) rest = *next++;
      const int64_t length = std::min(missing, rest.length);
      blocks[i].runs.push_back({rest.offset, length});
      rest = {rest.offset + length, rest.length - length};
      missing -= length;
    }
  }
  return blocks;
}

std::optional<Arithmetic> Arithmetic::of(const Binding& binding, const plan::Group& group) {
  return is_float(binding.operand(0).dtype()) ? float_arithmetic(binding, group) : integer_arithmetic(binding, group);
}

void emit_product(Binding& binding, const Arithmetic& arithmetic, const ProductStep& step) {
  const ConvShape shape = step.operands_of ? step.shape : step.shape.with_pixels_as_lines();
  const Slot residual = step.temporary_result ? Slot() : binding.residual_slot();
  const StridedSlot place = step.temporary_result ? StridedSlot{step.temporary_result, shape.output_channels}
                            : arithmetic.allows_gaps && !residual
                                ? binding.strided_result()
                                : StridedSlot{binding.result_slot(), shape.output_channels};
  const Slot result = place.slot;
  const Band band(shape, arithmetic.staging);
  const std::shared_ptr<const Product> product = arithmetic.make_product(
      {band.runs(), shape.output_channels, shape.groups, shape.input_channels / shape.groups, place.pixel_stride});
  const int64_t image_bytes = shape.vertical.input * shape.input_line() * arithmetic.staging.input_size;
  const int64_t line_bytes =
      shape.horizontal.output * place.pixel_stride * static_cast<int64_t>(size_of(binding.result().dtype()));
  const Tiling tiling(
      binding, {.images = shape.batch,
                .lines = shape.vertical.output,
                .rows_per_line = shape.horizontal.output,
                .panels = product->panels(),
                .input_bytes_per_line = shape.vertical.stride * shape.input_line() * arithmetic.staging.staged_size,
                .output_bytes_per_line = line_bytes,
                .weight_bytes = product->packed_bytes(),
                .halo_lines = band.halo_lines(),
                .nanoseconds = product->nanoseconds(shape.output_pixels())});

  const Slot weights = bind_product_weights(binding, product, step.order);
  const int64_t band_bytes = round_up(band.copy_bytes(tiling.most_lines()), kCacheLine);
  const int64_t scratch_bytes = band_bytes + product->scratch_bytes();
  const Slot x = binding.operand_slot(0);
  const int64_t input_line_bytes = shape.input_line() * arithmetic.staging.input_size;
  // `y` is the address of line 0, and `lines_before` counts those of earlier images.
  const auto multiply = [=](const Task& task, const InputLines& image, const std::byte* packed, std::byte* y,
                            int64_t lines_before, Interval lines, Interval panels, Upcoming* upcoming,
                            int64_t lines_left) {
    product->multiply({band.rows(image, lines, task.scratch), packed, y + lines.begin * line_bytes,
                       residual ? task.at(residual) + (lines_before + lines.begin) * line_bytes : nullptr,
                       task.scratch + band_bytes, upcoming, lines_left * shape.horizontal.output},
                      panels);
  };
  const auto run = [=, y = result, operands_of = step.operands_of, height = shape.vertical.output,
                    packed_bytes = product->packed_bytes()](const Task& task) {
    tiling.for_each_block(task, [&](int64_t image, Interval lines, Interval panels, int64_t lines_left) {
      const auto [input_image, matrix] = operands_of ? operands_of(image) : std::pair(image, int64_t{0});
      multiply(task, {task.at(x) + input_image * image_bytes, input_line_bytes},
               task.at(weights) + matrix * packed_bytes, task.at(y) + image * height * line_bytes, image * height,
               lines, panels, nullptr, lines_left);
    });
  };
  if (step.operands_of) return binding.emit({step.name, tiling.tasks(), scratch_bytes, run});

  // To a chain, lines are those of the images even where each pixel is one here.
  const ConvShape& own = step.shape;
  const int64_t parts = own.horizontal.output / shape.horizontal.output;
  const auto run_lines = [=, height = own.vertical.output, panels = product->panels()](const Task& task,
                                                                                       const LineKernel::Band& b) {
    tiling.for_each_block(Interval{b.lines.begin * parts, b.lines.end * parts}, [&](Interval lines) {
      multiply(task, {b.x.first, input_line_bytes, b.x.period}, task.at(weights), b.y, b.image * height * parts, lines,
               {0, panels}, b.upcoming, 0);
    });
  };
  const LineKernel lines{.input = x,
                         .output = result,
                         .images = own.batch,
                         .axis = own.vertical,
                         .input_line_bytes = own.input_line() * arithmetic.staging.input_size,
                         .output_line_bytes = line_bytes * parts,
                         .reads_rings = band.is_copied() && band.halo_lines() > 0,
                         .weight_bytes = product->packed_bytes(),
                         .scratch_bytes = scratch_bytes,
                         .nanoseconds = product->nanoseconds(shape.output_pixels()),
                         .run = run_lines};
  binding.emit({step.name, tiling.tasks(), scratch_bytes, run, true, std::make_shared<LineKernel>(lines)});
}

}  // namespace tercel::runtime
