#include "kernels/softmax.h"

#include <cmath>

#include "ir/ops/normalize.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/lines.h"

namespace tercel::runtime {

bool bind_softmax(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::Softmax>();
  if (op == nullptr || binding.result().dtype() != DType::kFloat32) return false;
  if (!std::isfinite(op->beta) || op->beta <= 0) return false;
  constexpr double kNanosecondsEach = 0.4;
  const ir::TensorType& type = binding.result().type;
  const AxisSplit split = split_at(type.shape(), op->axis);
  binding.emit({.kernel = op->describe(),
                .tasks = binding.tasks_for(piece_count(split), kNanosecondsEach * static_cast<double>(type.size())),
                .run = [split, kernel = kernels::softmax_kernel(op->log), beta = op->beta, x = binding.operand_slot(0),
                        y = binding.result_slot()](const Task& task) {
                  for_each_run_of_lines(task, split, [&](int64_t offset, int64_t /*first*/, int64_t lines) {
                    kernel(task.at<float>(x) + offset, task.at<float>(y) + offset, lines, split.size, split.inner,
                           beta);
                  });
                }});
  return true;
}

}  // namespace tercel::runtime
