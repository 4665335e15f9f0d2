#include "kernels/cast.h"

#include "runtime/steps/binders.h"
#include "runtime/steps/elementwise.h"

namespace tercel::runtime {

bool bind_cast(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::Cast>();
  const kernels::CastKernel kernel = op != nullptr ? kernels::cast_kernel(binding.operand(0).dtype(), op->to) : nullptr;
  if (kernel == nullptr || binding.group().nodes.size() > 1) return false;
  const size_t from_width = size_of(binding.operand(0).dtype());
  const size_t to_width = size_of(op->to);
  const int64_t size = binding.result().type.size();
  binding.emit({.kernel = op->describe(),
                .tasks = elementwise_tasks(binding, from_width + to_width),
                .run = [=, x = binding.operand_slot(0), y = binding.result_slot()](const Task& task) {
                  const Interval part = elements_of(task, size);
                  kernel(task.at(x) + part.begin * from_width, task.at(y) + part.begin * to_width, part.size());
                }});
  return true;
}

}  // namespace tercel::runtime
