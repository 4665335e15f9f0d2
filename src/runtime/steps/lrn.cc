#include "kernels/lrn.h"

#include "ir/ops/normalize.h"
#include "runtime/steps/binders.h"

namespace tercel::runtime {

bool bind_lrn(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::Lrn>();
  if (op == nullptr || binding.result().dtype() != DType::kFloat32) return false;
  const bool is_usual = op->bias >= 0 && op->alpha >= 0 && op->beta > 0;
  if (!is_usual) return false;
  constexpr double kNanosecondsEach = 0.4;
  const ir::TensorType& type = binding.result().type;
  const int64_t channels = type.shape().back();
  const int64_t pixels = type.size() / channels;
  const kernels::LrnParameters parameters = {.channels = channels,
                                             .before = std::min(op->before, channels - 1),
                                             .after = std::min(op->after, channels - 1),
                                             .bias = op->bias,
                                             .alpha = op->alpha,
                                             .beta = op->beta};
  binding.emit({.kernel = "lrn",
                .tasks = binding.tasks_for(pixels, kNanosecondsEach * static_cast<double>(type.size())),
                .scratch_bytes = parameters.scratch_floats() * int64_t{sizeof(float)},
                .run = [=, kernel = kernels::lrn_kernel(parameters), x = binding.operand_slot(0),
                        y = binding.result_slot()](const Task& task) {
                  const Interval share = task.share_of(pixels);
                  const int64_t offset = share.begin * channels;
                  kernel(parameters, task.at<float>(x) + offset, task.at<float>(y) + offset, share.size(),
                         reinterpret_cast<float*>(task.scratch));
                }});
  return true;
}

}  // namespace tercel::runtime
