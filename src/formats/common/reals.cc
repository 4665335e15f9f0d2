#include "formats/common/reals.h"

#include "base/dtype.h"

namespace tercel::formats {
namespace {

using namespace ir;

// The scales and the zero points, shaped to broadcast over x.
std::pair<ValueId, ValueId> affine_operands(Builder& b, ValueId x, const Quantization& quantization, DType dtype) {
  if (quantization.scales.empty()) unsupported(dtype, " tensors that have no scale");
  std::vector<int64_t> shape;
  if (const int64_t count = std::ssize(quantization.scales); count > 1) {
    const int axis = quantization.axis;
    require(axis < b[x].rank() && b[x].dims()[axis].may_be(count), count, " scales don't suit the shape ", b[x].dims());
    shape.assign(b[x].rank() - axis, 1);
    shape[0] = count;
  }
  Tensor zeros(dtype, shape);
  convert(DType::kInt32, quantization.zero_points.data(), dtype, zeros.mutable_data(), zeros.size());
  const ValueId scales = b.constant(Tensor::of(shape, quantization.scales));
  return {scales, b.constant(zeros)};
}

}  // namespace

ValueId to_reals(Builder& b, ValueId x, const Quantization& quantization) {
  const auto [scales, zeros] = affine_operands(b, x, quantization, b[x].dtype());
  if (b[x].dtype() != DType::kInt64) return b.add(Dequantize{}, {x, scales, zeros});
  return binary(b, BinaryKind::kMul, cast(b, binary(b, BinaryKind::kSub, x, zeros), DType::kFloat32), scales);
}

ValueId to_integers(Builder& b, ValueId x, DType dtype, const Quantization& quantization, Ties ties) {
  const auto [scales, zeros] = affine_operands(b, x, quantization, dtype);
  return b.add(Quantize{dtype, ties}, {cast(b, x, DType::kFloat32), scales, zeros});
}

}  // namespace tercel::formats
