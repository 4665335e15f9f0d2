#include "kernels/depthwise.h"

#include "kernels/target.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/depthwise_lines.h"
#include "runtime/steps/epilogue.h"
#include "runtime/steps/weights.h"

namespace tercel::runtime {
namespace {

WeightLayout depthwise_layout(int64_t channels, int64_t taps) {
  const int64_t lanes = kernels::float_lanes();
  const int64_t vectors = divide_up(channels, lanes);
  const auto pack = [=](const void* weights, const void* bias, Interval parts, std::byte* target) {
    for (int64_t channel = parts.begin * lanes; channel < parts.end * lanes; ++channel) {
      float* const lane = reinterpret_cast<float*>(target) + channel / lanes * lanes * (1 + taps) + channel % lanes;
      const bool exists = channel < channels;
      lane[0] = exists && bias != nullptr ? static_cast<const float*>(bias)[channel] : 0;
      for (int64_t tap = 0; tap < taps; ++tap) {
        lane[(1 + tap) * lanes] = exists ? static_cast<const float*>(weights)[channel * taps + tap] : 0;
      }
    }
  };
  return {"float depthwise", 4 * vectors * lanes * (1 + taps), vectors, pack};
}

}  // namespace

bool bind_depthwise(Binding& binding) {
  const std::optional<ConvShape> found = ConvShape::of(binding);
  const std::optional<Activation> activation = Activation::of(binding.group());
  if (!found || !found->is_depthwise() || !activation || binding.result().dtype() != DType::kFloat32) return false;

  const DepthwiseLines lines(found->with_longest_lines());
  const kernels::DepthwiseKernel kernel = kernels::depthwise_kernel(lines.shape());
  const Slot weights = bind_weights(binding, depthwise_layout(found->output_channels, found->taps()));
  const Slot x = bind_depthwise_input(binding, *found);
  const Slot residual = binding.slot_of(binding.group().residual);
  const Slot y = binding.result_slot();
  const auto run = [=, activation = *activation,
                    length = lines.shape().output_width * found->output_channels](const Task& task) {
    lines.for_each(task, [&](int64_t input_offset, Interval taps, int64_t output_offset) {
      float* const results = task.at<float>(y) + output_offset;
      kernel(lines.shape(),
             {task.at<float>(x) + input_offset, taps.begin, taps.size(), task.at<float>(weights), results,
              residual ? task.at<float>(residual) + output_offset : nullptr, activation.low, activation.high});
      activation.apply_function(results, 1, length, length);
    });
  };
  binding.emit({"depthwise " + to_text(*found) + epilogue_text(binding.group()), lines.tasks(binding), 0, run});
  return true;
}

}  // namespace tercel::runtime
