#include "kernels/elementwise.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/elementwise.h"

namespace tercel::runtime {

bool bind_unary(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::Unary>();
  if (op == nullptr || binding.result().dtype() != DType::kFloat32) return false;
  const UnaryFunction function(*op);
  if (!function) return false;
  const int64_t size = binding.result().type.size();
  binding.emit({.kernel = op->describe(),
                .tasks = elementwise_tasks(binding, 2 * sizeof(float), function.nanoseconds()),
                .run = [=, x = binding.operand_slot(0), y = binding.result_slot()](const Task& task) {
                  const Interval part = elements_of(task, size);
                  function(task.at<float>(x) + part.begin, task.at<float>(y) + part.begin, part.size());
                }});
  return true;
}

}  // namespace tercel::runtime
