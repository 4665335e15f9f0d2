#include "runtime/steps/matmul_shape.h"

#include "ir/ops/linear.h"

namespace tercel::runtime {

std::optional<MatMulShape> MatMulShape::of(const Binding& binding) {
  const auto* const matmul = binding.head().op.as<ir::MatMul>();
  if (matmul == nullptr || binding.operand(0).type.size() == 0) return std::nullopt;
  const auto leading = [](const Shape& shape) { return shape.slice(0, shape.rank() - 2); };
  const Shape a = binding.operand(0).type.shape();
  const Shape b_batch = leading(binding.operand(1).type.shape());
  const Shape c = binding.result().type.shape();

  MatMulShape shape{a[a.rank() - 2], a.back(), c.back(), matmul->transpose_b, element_count(b_batch)};
  if (shape.b_matrices == 1) {
    shape.rows = element_count(a) / shape.depth;
  } else {
    shape.batch = leading(c);
    shape.a_strides = broadcast_strides(leading(a), shape.batch.rank());
    shape.b_strides = broadcast_strides(b_batch, shape.batch.rank());
  }
  return shape;
}

std::pair<int64_t, int64_t> MatMulShape::operands_of(int64_t product) const {
  std::pair<int64_t, int64_t> matrices;
  for (int axis = batch.rank() - 1; axis >= 0; product /= batch[axis--]) {
    matrices.first += product % batch[axis] * a_strides[axis];
    matrices.second += product % batch[axis] * b_strides[axis];
  }
  return matrices;
}

WeightOrder MatMulShape::weight_order() const {
  WeightOrder order = transpose_b ? WeightOrder::by_columns(depth)
                                  : WeightOrder{"rows", [](int64_t column) { return column; }, columns};
  order.matrices = b_matrices;
  return order;
}

}  // namespace tercel::runtime
