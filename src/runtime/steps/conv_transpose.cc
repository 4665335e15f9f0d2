// A transposed convolution is a matrix product that gives every tap of every input pixel, and then a sum of the taps
// that fall on each result.
#include <algorithm>

#include "base/check.h"
#include "ir/ops/linear.h"
#include "kernels/accumulate.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/epilogue.h"
#include "runtime/steps/integer_factors.h"
#include "runtime/steps/product.h"

namespace tercel::runtime {
namespace {

// `mirror` is the convolution that leads from the result back to the input.
Slot bind_tap_products(Binding& binding, const Arithmetic& arithmetic, const ConvShape& mirror) {
  const int64_t pixels = mirror.output_pixels();
  const int64_t taps = mirror.taps();
  const int64_t per_group = mirror.input_channels / mirror.groups;
  const int64_t columns = taps * mirror.input_channels;
  // Columns are ordered by group, tap and channel.
  const auto column_start = [=, depth = mirror.output_channels / mirror.groups](int64_t column) {
    const int64_t channel = column / (taps * per_group) * per_group + column % per_group;
    return (channel * taps + column / per_group % taps) * depth;
  };
  const Slot products = binding.temporary(element_count({pixels, columns}) * size_of(binding.result().dtype()));
  emit_product(binding, arithmetic,
               {"conv_transpose " + to_text(mirror),
                {1, {.input = pixels, .output = pixels}, {}, mirror.output_channels, columns, mirror.groups},
                {.name = "taps", .column_start = column_start, .with_bias = false},
                products});
  return products;
}

// Adds to line `y` of a result the taps that fall on it, from the products of its image.
template <class T>
void add_taps(const ConvShape& mirror, kernels::AccumulateKernel accumulate, const T* products, int64_t y, T* line) {
  const ir::WindowAxis& vertical = mirror.vertical;
  const ir::WindowAxis& horizontal = mirror.horizontal;
  const int64_t channels = mirror.input_channels;
  const int64_t per_group = channels / mirror.groups;
  const int64_t columns = mirror.taps() * channels;
  for (int64_t tap_y = 0; tap_y < vertical.taps; ++tap_y) {
    const int64_t distance = y - vertical.source(0, tap_y);
    const int64_t source_y = distance / vertical.stride;
    if (distance < 0 || distance % vertical.stride != 0 || source_y >= vertical.output) continue;
    for (int64_t tap_x = 0; tap_x < horizontal.taps; ++tap_x) {
      const auto sources_before = [&](int64_t x) {
        return std::min(divide_up(std::max<int64_t>(x - horizontal.source(0, tap_x), 0), horizontal.stride),
                        horizontal.output);
      };
      const Interval sources{sources_before(0), sources_before(horizontal.input)};
      for (int64_t group = 0; group < mirror.groups && sources.size() > 0; ++group) {
        const int64_t column = (group * mirror.taps() + tap_y * horizontal.taps + tap_x) * per_group;
        accumulate(products + (source_y * horizontal.output + sources.begin) * columns + column, columns,
                   line + horizontal.source(sources.begin, tap_x) * channels + group * per_group,
                   horizontal.stride * channels, sources.size(), per_group);
      }
    }
  }
}

template <class T>
void bind_tap_sums(Binding& binding, const ConvShape& mirror, Slot products, Activation activation) {
  const Slot bias = binding.operand_slot(2);
  const Slot residual = binding.slot_of(binding.group().residual);
  const Slot y = binding.result_slot();
  const int64_t lines = mirror.batch * mirror.vertical.input;
  const int64_t products_per_image = mirror.output_pixels() / mirror.batch * mirror.taps() * mirror.input_channels;
  const auto run = [=, accumulate = kernels::accumulate_kernel(binding.result().dtype()),
                    clamp = kernels::unary_kernel(UnaryKind::kClamp)](const Task& task) {
    const int64_t length = mirror.input_line();
    const int64_t channels = mirror.input_channels;
    const Interval share = task.share_of(lines);
    for (int64_t i = share.begin; i < share.end; ++i) {
      T* const line = task.at<T>(y) + i * length;
      std::fill_n(line, length, 0);
      add_taps(mirror, accumulate, task.at<T>(products) + i / mirror.vertical.input * products_per_image,
               i % mirror.vertical.input, line);
      if (bias) accumulate(task.at<T>(bias), 0, line, channels, mirror.horizontal.input, channels);
      if (residual) accumulate(task.at<T>(residual) + i * length, 0, line, 0, 1, length);
      if constexpr (std::is_floating_point_v<T>) {
        clamp(line, line, length, activation.low, activation.high);
        activation.apply_function(line, 1, length, length);
      }
    }
  };
  binding.emit({"sum taps" + epilogue_text(binding.group()),
                binding.tasks_for(lines, nanoseconds_to_move(12 * mirror.batch * products_per_image)), 0, run});
}

}  // namespace

bool bind_conv_transpose(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::ConvTranspose>();
  const std::optional<Activation> activation = Activation::of(binding.group());
  if (op == nullptr || !activation || binding.group().requantize != nullptr) return false;
  const std::optional<Arithmetic> arithmetic = Arithmetic::of(binding, {.nodes = {&binding.head()}});
  if (!arithmetic || (op->integers && !has_one_weight_zero(*op->integers))) return false;
  const Shape x = binding.operand(0).type.shape();
  const Shape result = binding.result().type.shape();
  if (x.rank() > 4 || element_count(x) == 0) return false;

  const ir::WindowAxes axes = op->resolve(x, binding.operand(1).type.shape(), result);
  const ConvShape mirror{x[0], axes[0], axes[1], result.back(), x.back(), op->groups};
  const Slot products = bind_tap_products(binding, *arithmetic, mirror);
  const auto bind_sums = !op->integers                         ? bind_tap_sums<float>
                         : op->integers->sums == DType::kInt32 ? bind_tap_sums<int32_t>
                                                               : bind_tap_sums<int64_t>;
  bind_sums(binding, mirror, products, *activation);
  return true;
}

}  // namespace tercel::runtime
