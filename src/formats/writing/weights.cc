#include "formats/writing/weights.h"

#include <cmath>

#include "base/strided.h"
#include "base/tensor_access.h"

namespace tercel::formats::writing {
namespace {

// Below this, the operator that widens them takes more room than is saved.
constexpr size_t kLeastNarrowed = 128;

StoredWeights as_int8(const Tensor& weights, int axis) {
  constexpr float kMostSteps = 127;
  const AxisSplit split = split_at(weights.shape(), axis);
  std::vector<float> steps = to_vector<float>(weights);
  const auto filter_of = [&](size_t i) { return i / split.inner % split.size; };
  std::vector<float> scales(split.size, std::numeric_limits<float>::min());
  for (size_t i = 0; i < steps.size(); ++i)
    scales[filter_of(i)] = std::max(scales[filter_of(i)], std::abs(steps[i]) / kMostSteps);
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = std::round(steps[i] / scales[filter_of(i)]);
  return {tensor_from(DType::kInt8, weights.shape(), steps), std::move(scales)};
}

bool is_finite(const Tensor& reals) {
  return std::ranges::all_of(reals.values<float>(), [](float x) { return std::isfinite(x); });
}

}  // namespace

Tensor as_halves(const Tensor& reals, WeightStorage storage) {
  if (reals.dtype() != DType::kFloat32 || (storage != WeightStorage::kLossless && storage != WeightStorage::kFloat16))
    return {};
  const Tensor halves = converted(reals, DType::kFloat16);
  const Tensor widened = converted(halves, DType::kFloat32);
  const bool holds = storage == WeightStorage::kFloat16 ? is_finite(widened) : bytes_in(widened) == bytes_in(reals);
  return holds ? halves : Tensor();
}

StoredWeights store_weights(const Tensor& weights, int axis, WeightStorage storage) {
  if (weights.dtype() != DType::kFloat32 || weights.size() < kLeastNarrowed) return {weights};
  if (storage == WeightStorage::kInt8 && is_finite(weights)) return as_int8(weights, axis);
  const Tensor halves = as_halves(weights, storage);
  return {halves ? halves : weights};
}

Tensor transposed(const Tensor& tensor, const Shape& order) {
  const Shape shape = permute(Shape(tensor.shape()), order);
  Tensor result = TensorAccess::uninitialized(tensor.dtype(), shape);
  copy_strided({shape, {permute(strides_of(tensor.shape()), order), strides_of(shape)}}, tensor.data(),
               result.mutable_data(), size_of(tensor.dtype()));
  return result;
}

Tensor converted(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result = TensorAccess::uninitialized(dtype, tensor.shape());
  convert(tensor.dtype(), tensor.data(), dtype, result.mutable_data(), tensor.size());
  return result;
}

Tensor saturated_to_int32(const Tensor& tensor) { return converted(converted(tensor, DType::kFloat64), DType::kInt32); }

}  // namespace tercel::formats::writing
