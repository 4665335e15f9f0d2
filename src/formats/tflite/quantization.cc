#include "formats/tflite/quantization.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/dtype.h"

namespace tercel::formats::tflite {
namespace {

const schema::Quantization& table_of(const schema::Tensor& tensor) {
  return tensor.quantization() != nullptr ? *tensor.quantization() : empty_table<schema::Quantization>();
}

// The axis that has a scale for each index. A bias may name the axis of its weights instead of its only one.
int quantized_axis(const schema::Tensor& tensor) {
  const auto& shape = items(tensor.shape());
  const int64_t count = items(table_of(tensor).scale()).size();
  const int axis = shape.size() == 1 ? 0 : table_of(tensor).quantized_dimension();
  require(axis >= 0 && axis < static_cast<int64_t>(shape.size()), "it is quantized along axis ", axis, ", but has ",
          shape.size(), " dimensions");
  require(shape[axis] == count, "expected 1 or ", shape[axis], " scales, got ", count);
  return axis;
}

}  // namespace

bool is_quantized(const schema::Tensor& tensor) {
  using enum schema::TensorType;
  const schema::TensorType type = tensor.type();
  return (type == INT4 || type == INT8 || type == UINT8 || type == INT16) && items(table_of(tensor).scale()).size() > 0;
}

Quantization read_quantization(const schema::Tensor& tensor, DType dtype) {
  const auto& scales = items(table_of(tensor).scale());
  const auto& zero_points = items(table_of(tensor).zero_point());
  if (scales.size() == 0 || !is_integer(dtype)) return {};
  require(zero_points.size() == scales.size(), "it has ", scales.size(), " scales, but ", zero_points.size(),
          " zero points");

  Quantization quantization{.axis = scales.size() > 1 ? quantized_axis(tensor) : 0};
  const IntegerRange range = range_of(size_of(dtype) <= 4 ? dtype : DType::kInt32);
  for (uint32_t i = 0; i < scales.size(); ++i) {
    // The verifier accepts a list of int64 that is only aligned for its length.
    int64_t zero_point = 0;
    std::copy_n(zero_points.Data() + i * sizeof(int64_t), sizeof(int64_t), reinterpret_cast<uint8_t*>(&zero_point));
    require(std::isfinite(scales[i]) && scales[i] >= 0, "it has the scale ", scales[i]);
    require(zero_point >= range.low && zero_point <= range.high, "its zero point ", zero_point,
            " is outside the range of ", dtype);
    quantization.scales.push_back(scales[i]);
    quantization.zero_points.push_back(static_cast<int32_t>(zero_point));
  }
  return quantization;
}

void expect_symmetric(const Quantization& weights) {
  if (std::ranges::any_of(weights.zero_points, [](int32_t zero) { return zero != 0; })) {
    unsupported("weights whose zero point is not 0");
  }
}

IntegerRange activation_range(schema::Activation activation, DType dtype, Affine result) {
  switch (activation) {
    using enum schema::Activation;
    case NONE: return range_of(dtype);
    case RELU: return {integers_between(0, 0, dtype, result).low, range_of(dtype).high};
    case RELU_N1_TO_1: return integers_between(-1, 1, dtype, result);
    case RELU6: return integers_between(0, 6, dtype, result);
    default: unsupported("the fused activation ", activation);
  }
}

}  // namespace tercel::formats::tflite
