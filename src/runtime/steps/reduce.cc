#include "kernels/reduce.h"

#include <numeric>

#include "ir/ops/reduce.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/lines.h"

namespace tercel::runtime {
namespace {

using Kind = ir::Reduce::Kind;

constexpr int64_t kFloatBytes = sizeof(float);

// Adds the stages that reduce one run of axes. It takes two where one would leave lanes or threads idle. That follows
// from the shape alone, since it changes the rounding.
void add_stages(const AxisSplit& run, std::vector<AxisSplit>& stages) {
  constexpr int64_t kMostParts = 16;
  constexpr int64_t kNarrow = 8;
  constexpr int64_t kTall = 256;
  constexpr int64_t kWorthSharing = 1 << 16;
  const int64_t parts = run.size >= kTall ? std::gcd(run.size, kMostParts) : 1;
  if (parts > 1 && run.inner > 1 && run.inner < kNarrow) {
    stages.push_back({run.outer, run.size / parts, run.inner * parts});
  } else if (parts > 1 && piece_count(run) < 4 && run.lines() * run.size >= kWorthSharing) {
    stages.push_back({run.outer * parts, run.size / parts, run.inner});
  } else {
    return stages.push_back(run);
  }
  stages.push_back({run.outer, parts, run.inner});
}

// Each stage reduces the middle axis of what the one before has left.
std::vector<AxisSplit> stages_between(const Shape& from, const Shape& to) {
  std::vector<AxisSplit> stages;
  AxisSplit run = {1, 1, element_count(from)};
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (to[axis] > 1 && run.size > 1) {
      add_stages(run, stages);
      run.size = 1;
    }
    (to[axis] > 1 ? run.outer : run.size) *= from[axis];
    run.inner /= from[axis];
  }
  if (run.size > 1) add_stages(run, stages);
  return stages;
}

int64_t tasks_to_read(const Binding& binding, const AxisSplit& split) {
  return binding.tasks_for(piece_count(split), nanoseconds_to_move(split.lines() * split.size * kFloatBytes));
}

}  // namespace

bool bind_reduce(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::Reduce>();
  if (op == nullptr || op->kind == Kind::kProduct) return false;
  const ir::TensorType& type = binding.operand(0).type;
  if (type.dtype != DType::kFloat32 || type.size() == 0) return false;
  const std::vector<AxisSplit> stages = stages_between(type.shape(), binding.result().type.shape());
  if (stages.empty()) {
    binding.alias_result(binding.head().inputs[0]);
    return true;
  }

  using enum kernels::Reduction;
  const auto kernel = kernels::reduce_kernel(op->kind == Kind::kMax ? kMax : op->kind == Kind::kMin ? kMin : kSum);
  const int64_t terms = type.size() / binding.result().type.size();
  Slot x = binding.operand_slot(0);
  for (const AxisSplit& stage : stages) {
    const bool is_last = &stage == &stages.back();
    const Slot y = is_last ? binding.result_slot() : binding.temporary(stage.lines() * kFloatBytes);
    const float divisor = is_last && op->kind == Kind::kMean ? static_cast<float>(terms) : 1;
    binding.emit({.kernel = op->describe(), .tasks = tasks_to_read(binding, stage), .run = [=](const Task& task) {
                    for_each_run_of_lines(task, stage, [&](int64_t offset, int64_t first, int64_t lines) {
                      kernel(task.at<float>(x) + offset, task.at<float>(y) + first, lines, stage.size, stage.inner,
                             divisor);
                    });
                  }});
    x = y;
  }
  return true;
}

bool bind_arg_reduce(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::ArgReduce>();
  if (op == nullptr || binding.operand(0).dtype() != DType::kFloat32) return false;
  const AxisSplit split = split_at(binding.operand(0).type.shape(), op->axis);
  if (split.inner != 1) return false;
  const kernels::ArgReduceKernel kernel = kernels::arg_reduce_kernel(op->kind == ir::ArgReduce::Kind::kMax);
  binding.emit(
      {.kernel = op->describe(),
       .tasks = tasks_to_read(binding, split),
       .run = [=, last = op->last_of_equals, x = binding.operand_slot(0), y = binding.result_slot()](const Task& task) {
         for_each_run_of_lines(task, split, [&](int64_t offset, int64_t first, int64_t lines) {
           kernel(task.at<float>(x) + offset, task.at<int64_t>(y) + first, lines, split.size, last);
         });
       }});
  return true;
}

}  // namespace tercel::runtime
