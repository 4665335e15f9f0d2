#include "ir/ops/linear.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/epilogue.h"
#include "runtime/steps/product.h"

namespace tercel::runtime {
namespace {

Shape batch_of(const ir::Value& matrices) { return matrices.type.shape().slice(0, matrices.rank() - 2); }

// Gives the matrix of each operand that a product of the batch takes.
auto broadcast_operands(const Shape& batch, const Shape& a, const Shape& b) {
  return [batch, a_strides = broadcast_strides(a, batch.rank()),
          b_strides = broadcast_strides(b, batch.rank())](int64_t product) {
    std::pair<int64_t, int64_t> matrices;
    for (int axis = batch.rank() - 1; axis >= 0; product /= batch[axis--]) {
      matrices.first += product % batch[axis] * a_strides[axis];
      matrices.second += product % batch[axis] * b_strides[axis];
    }
    return matrices;
  };
}

}  // namespace

// A matrix product is a convolution with one tap, and its batch are the images.
bool bind_matmul(Binding& binding) {
  const auto* const matmul = binding.head().op.as<ir::MatMul>();
  if (matmul == nullptr || binding.operand(0).type.size() == 0) return false;
  const std::optional<Arithmetic> arithmetic = Arithmetic::of(binding, binding.group());
  if (!arithmetic) return false;

  const Shape batch = batch_of(binding.result());
  const int64_t rows = binding.result().type.shape()[batch.rank()];
  const int64_t depth = binding.operand(0).type.shape().back();
  const int64_t columns = binding.result().type.shape().back();
  ProductStep step{"matmul" + epilogue_text(binding.group()),
                   {element_count(batch), {.input = rows, .output = rows}, {}, depth, columns},
                   matmul->transpose_b ? WeightOrder::by_columns(depth) : WeightOrder::by_rows(columns)};
  step.order.matrices = element_count(batch_of(binding.operand(1)));
  if (step.order.matrices > 1) {
    step.operands_of = broadcast_operands(batch, batch_of(binding.operand(0)), batch_of(binding.operand(1)));
  }
  emit_product(binding, *arithmetic, step);
  return true;
}

}  // namespace tercel::runtime
