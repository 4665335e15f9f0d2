#include "kernels/layer_norm.h"

#include "ir/ops/layer_norm.h"
#include "runtime/steps/binders.h"

namespace tercel::runtime {

bool bind_layer_norm(Binding& binding) {
  const auto* const norm = binding.head().op.as<ir::LayerNorm>();
  if (norm == nullptr || binding.result().dtype() != DType::kFloat32) return false;
  const AxisSplit split = split_at(binding.result().type.shape(), norm->axis);
  const int64_t size = split.size * split.inner;
  const auto run = [=, op = *norm, kernel = kernels::layer_norm_kernel(), x = binding.operand_slot(0),
                    scale = binding.operand_slot(1), shift = binding.operand_slot(2),
                    y = binding.result_slot()](const Task& task) {
    const Interval rows = task.share_of(split.outer);
    kernel({task.at<float>(x) + rows.begin * size, task.at<float>(y) + rows.begin * size, rows.size(), size,
            task.at<float>(scale), task.at<float>(shift), op.epsilon, op.centred});
  };
  binding.emit({norm->centred ? "layer_norm" : "rms_norm",
                binding.tasks_for(split.outer, nanoseconds_to_move(3 * binding.result().type.byte_size())), 0, run});
  return true;
}

}  // namespace tercel::runtime
