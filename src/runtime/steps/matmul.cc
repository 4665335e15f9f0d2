#include "ir/ops/linear.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/float_product.h"
#include "runtime/steps/matmul_shape.h"
#include "runtime/steps/tiling.h"

namespace tercel::runtime {

bool bind_matmul(Binding& binding) {
  const std::optional<MatMulShape> found = MatMulShape::of(binding);
  const std::optional<Activation> activation = Activation::of(binding.group());
  if (!found || !activation || binding.result().dtype() != DType::kFloat32) return false;

  const MatMulShape shape = *found;
  const kernels::Run row{0, shape.depth};
  const FloatProduct product({&row, 1}, shape.columns, *activation);
  const Tiling tiling(binding, {.images = shape.products(),
                                .lines = shape.rows,
                                .panels = product.panels(),
                                .input_bytes_per_line = 4 * shape.depth,
                                .output_bytes_per_line = 4 * shape.columns,
                                .weight_bytes = 4 * product.packed_size(),
                                .nanoseconds = product.nanoseconds(shape.products() * shape.rows)});

  const Slot weights = bind_weights(binding, product.layout(shape.weight_order()));
  const Slot a = binding.operand_slot(0);
  const Slot residual = binding.slot_of(binding.group().residual);
  const Slot c = binding.result_slot();
  const auto run = [=](const Task& task) {
    tiling.for_each_block(task, [&](int64_t index, Interval rows, Interval panels) {
      const auto [a_matrix, b_matrix] = shape.operands_of(index);
      const int64_t offset = (index * shape.rows + rows.begin) * shape.columns;
      product.multiply(kernels::dense_rows(task.at<float>(a) + (a_matrix * shape.rows + rows.begin) * shape.depth,
                                           rows.size(), shape.depth),
                       task.at<float>(weights) + b_matrix * product.packed_size(), panels, task.at<float>(c) + offset,
                       residual ? task.at<float>(residual) + offset : nullptr);
    });
  };
  binding.emit({"matmul" + epilogue_text(binding.group()), tiling.tasks(), 0, run});
  return true;
}

}  // namespace tercel::runtime
