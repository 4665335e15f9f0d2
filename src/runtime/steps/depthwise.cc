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

  const ConvShape conv = found->with_longest_lines();
  const int64_t channels = conv.output_channels;
  const kernels::DepthwiseShape shape{.channels = channels,
                                      .input_width = conv.horizontal.input,
                                      .output_width = conv.horizontal.output,
                                      .taps_high = conv.vertical.taps,
                                      .taps_wide = conv.horizontal.taps,
                                      .stride = conv.horizontal.stride,
                                      .dilation = conv.horizontal.dilation,
                                      .pad_left = conv.horizontal.pad_before};
  const WeightLayout layout = depthwise_layout(channels, conv.taps());
  const auto run = [=, kernel = kernels::depthwise_kernel(shape), weights = bind_weights(binding, layout),
                    activation = *activation, residual = binding.residual_slot(),
                    length = conv.output_line()](const Task& task, const LineKernel::Band& band) {
    for (int64_t line = band.lines.begin; line < band.lines.end; ++line) {
      const Interval taps = taps_inside(conv.vertical, line);
      float* const y = reinterpret_cast<float*>(band.y) + line * length;
      auto* const x = reinterpret_cast<const float**>(task.scratch);
      for (int64_t i = 0; i < taps.size(); ++i) x[i] = band.x.at<float>(conv.vertical.source(line, taps.begin + i));
      kernel(shape,
             {{x, x + taps.size()},
              taps.begin,
              task.at<float>(weights),
              y,
              residual ? task.at<float>(residual) + (band.image * conv.vertical.output + line) * length : nullptr,
              activation.low,
              activation.high});
      activation.apply_function(y, 1, length, length);
    }
  };
  emit_depthwise(
      binding, conv,
      {.weight_bytes = layout.bytes, .scratch_bytes = conv.vertical.taps * int64_t{sizeof(float*)}, .run = run});
  return true;
}

}  // namespace tercel::runtime
