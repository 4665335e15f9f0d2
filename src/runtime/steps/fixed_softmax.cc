#include "kernels/fixed_softmax.h"

#include "base/rescale.h"
#include "ir/ops/fixed_softmax.h"
#include "runtime/steps/binders.h"

namespace tercel::runtime {

bool bind_fixed_softmax(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::FixedSoftmax>();
  if (op == nullptr) return false;
  kernels::SoftmaxTables tables{.sum_shift = ir::FixedSoftmax::kSumShift};
  for (size_t i = 0; i < tables.exponentials.size(); ++i) {
    tables.exponentials[i] = op->exponentials[i];
    tables.summands[i] = rounding_shift(op->exponentials[i], tables.sum_shift);
  }
  constexpr double kNanosecondsEach = 2;
  const ir::TensorType& type = binding.operand(0).type;
  const int64_t size = type.shape().back();
  const int64_t rows = type.size() / size;
  const int64_t result_bytes = size * static_cast<int64_t>(size_of(op->to));
  binding.emit({.kernel = op->describe(),
                .tasks = binding.tasks_for(rows, kNanosecondsEach * static_cast<double>(type.size())),
                .run = [=, kernel = kernels::fixed_softmax_kernel(type.dtype, op->to), x = binding.operand_slot(0),
                        y = binding.result_slot()](const Task& task) {
                  const Interval share = task.share_of(rows);
                  kernel(tables, task.at(x) + share.begin * size, task.at(y) + share.begin * result_bytes, share.size(),
                         size);
                }});
  return true;
}

}  // namespace tercel::runtime
