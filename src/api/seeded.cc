#include "api/seeded.h"

#include <random>

#include "base/dtype.h"
#include "base/limits.h"
#include "base/shape.h"

namespace tercel {
namespace {

// Floats lie in [0, 1) and bytes cover their range, as pixels do. Wider integers may be indices, so are 0 or 1.
float seeded_value(DType dtype, uint32_t bits) {
  if (is_float(dtype)) return static_cast<float>(bits >> 8) * 0x1p-24F;
  if (dtype == DType::kUInt8) return static_cast<float>(bits >> 24);
  if (dtype == DType::kInt8) return static_cast<float>(bits >> 24) - 128;
  return static_cast<float>(bits >> 31);
}

}  // namespace

std::vector<Tensor> seeded_inputs(const Model& model, const InputShapes& shapes) {
  std::mt19937 random;
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Shape shape(shapes[i]);
    check_limit(Limit::kTensorBytes, element_count(shape) * static_cast<int64_t>(size_of(model.inputs()[i].dtype)),
                "a made-up input ", in_quotes(model.inputs()[i].name), " would have the shape ", shape);
    Tensor& tensor = tensors.emplace_back(model.inputs()[i].dtype, shapes[i]);
    std::vector<float> values(tensor.size());
    for (float& value : values) value = seeded_value(tensor.dtype(), random());
    convert(DType::kFloat32, values.data(), tensor.dtype(), tensor.mutable_data(), values.size());
  }
  return tensors;
}

InputShapes default_shapes(const Model& model, int64_t open_size) {
  InputShapes shapes;
  for (const TensorInfo& input : model.inputs()) {
    std::vector<int64_t>& shape = shapes.emplace_back(input.shape);
    if (!shape.empty() && shape[0] == TensorInfo::kOpen) shape[0] = 1;
    std::ranges::replace(shape, TensorInfo::kOpen, open_size);
  }
  return shapes;
}

}  // namespace tercel
