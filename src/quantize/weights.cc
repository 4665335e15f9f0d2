#include "quantize/weights.h"

#include <algorithm>
#include <cmath>

#include "base/shape.h"

namespace tercel::quantizer {
namespace {

// Leaves half of int32 for the sum of products.
constexpr double kMaxBias = 1 << 30;
// A filter that training has all but removed would get a rescaling factor too small for some runtimes.
constexpr float kLeastShareOfScale = 1e-6F;
constexpr float kLeastWeightScale = 1e-20F;

// Calls `visit(filter, element)` for each element in order.
template <class Visit>
void for_each_weight(const AxisSplit& split, Visit&& visit) {
  int64_t element = 0;
  for (int64_t outer = 0; outer < split.outer; ++outer) {
    for (int64_t filter = 0; filter < split.size; ++filter) {
      for (int64_t inner = 0; inner < split.inner; ++inner) visit(filter, element++);
    }
  }
}

}  // namespace

IntegerWeights quantize_filters(const Tensor& weights, int axis, std::span<const float> bias, float input_scale) {
  const AxisSplit split = split_at(weights.shape(), axis);
  const std::span<const float> reals = weights.values<float>();
  std::vector<float> scales(split.size);
  for_each_weight(split,
                  [&](int64_t filter, int64_t i) { scales[filter] = std::max(scales[filter], std::abs(reals[i])); });
  const float least = std::max(std::ranges::max(scales) / INT8_MAX * kLeastShareOfScale, kLeastWeightScale);

  const std::vector<int32_t> zeros(split.size);
  IntegerWeights result{
      Tensor(DType::kInt8, weights.shape()), {{}, zeros, axis}, Tensor(DType::kInt32, {split.size}), {{}, zeros}};
  for (int64_t filter = 0; filter < split.size; ++filter) {
    const auto for_bias = static_cast<float>(std::abs(bias[filter]) / (kMaxBias * input_scale));
    scales[filter] = std::max({scales[filter] / INT8_MAX, for_bias, least});
    const double step = result.bias_quantization.scales.emplace_back(input_scale * scales[filter]);
    result.bias.mutable_values<int32_t>()[filter] = static_cast<int32_t>(std::lround(bias[filter] / step));
  }
  const std::span<int8_t> integers = result.weights.mutable_values<int8_t>();
  for_each_weight(split, [&](int64_t filter, int64_t i) {
    integers[i] = static_cast<int8_t>(std::lrint(reals[i] / scales[filter]));
  });
  result.weight_quantization.scales = std::move(scales);
  return result;
}

}  // namespace tercel::quantizer
