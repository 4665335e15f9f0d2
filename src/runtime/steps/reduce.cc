#include "kernels/reduce.h"

#include <numeric>

#include "ir/ops/reduce.h"
#include "kernels/arg_columns.h"
#include "kernels/byte_reduce.h"
#include "runtime/steps/binders.h"
#include "runtime/steps/bytes.h"
#include "runtime/steps/lines.h"

namespace tercel::runtime {
namespace {

using Kind = ir::Reduce::Kind;

constexpr int64_t kElementBytes = sizeof(float);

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

// The runs of neighbouring axes to reduce. Each is the middle axis of what the one before has left.
std::vector<AxisSplit> runs_between(const Shape& from, const Shape& to) {
  std::vector<AxisSplit> runs;
  AxisSplit run = {1, 1, element_count(from)};
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (to[axis] > 1 && run.size > 1) {
      runs.push_back(run);
      run.size = 1;
    }
    (to[axis] > 1 ? run.outer : run.size) *= from[axis];
    run.inner /= from[axis];
  }
  if (run.size > 1) runs.push_back(run);
  return runs;
}

int64_t tasks_to_read(const Binding& binding, const AxisSplit& split, int64_t element_size) {
  return binding.tasks_for(piece_count(split), nanoseconds_to_move(split.lines() * split.size * element_size));
}

}  // namespace

bool bind_reduce(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::Reduce>();
  if (op == nullptr || op->kind == Kind::kProduct) return false;
  const ir::TensorType& type = binding.operand(0).type;
  if (type.dtype != DType::kFloat32 || type.size() == 0) return false;
  std::vector<AxisSplit> stages;
  for (const AxisSplit& run : runs_between(type.shape(), binding.result().type.shape())) add_stages(run, stages);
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
    const Slot y = is_last ? binding.result_slot() : binding.temporary(stage.lines() * kElementBytes);
    const float divisor = is_last && op->kind == Kind::kMean ? static_cast<float>(terms) : 1;
    binding.emit(
        {.kernel = op->describe(), .tasks = tasks_to_read(binding, stage, kElementBytes), .run = [=](const Task& task) {
           for_each_run_of_lines(task, stage, [&](int64_t offset, int64_t first, int64_t lines) {
             kernel(task.at<float>(x) + offset, task.at<float>(y) + first, lines, stage.size, stage.inner, divisor);
           });
         }});
    x = y;
  }
  return true;
}

// The maximum or minimum of bytes, or the sum of their cast to int32.
bool bind_byte_reduce(Binding& binding) {
  const auto* const op = binding.group().nodes.back()->op.as<ir::Reduce>();
  if (op == nullptr) return false;
  const bool sums = binding.head().op.is<ir::Cast>();
  const ir::TensorType& type = binding.operand(0).type;
  if (!is_byte(type.dtype) || type.size() == 0 || (!sums && op->kind != Kind::kMax && op->kind != Kind::kMin)) {
    return false;
  }
  const std::vector<AxisSplit> runs = runs_between(type.shape(), binding.result().type.shape());
  if (runs.empty() || (sums && runs.size() > 1)) return false;

  const kernels::ByteReduceKernels* const kernel = &kernels::byte_reduce_kernels();
  const uint8_t flip = flip_of(type.dtype, op->kind == Kind::kMin);
  Slot x = binding.operand_slot(0);
  for (const AxisSplit& run : runs) {
    const Slot y = &run == &runs.back() ? binding.result_slot() : binding.temporary(run.lines());
    binding.emit(
        {.kernel = "byte " + op->describe(), .tasks = tasks_to_read(binding, run, 1), .run = [=](const Task& task) {
           const uint8_t* const bytes = task.at<uint8_t>(x);
           for_each_run_of_lines(task, run, [&](int64_t offset, int64_t first, int64_t lines) {
             if (run.inner == 1) {
               return sums ? kernel->sum_rows(bytes + offset, flip, task.at<int32_t>(y) + first, lines, run.size)
                           : kernel->max_of_rows(bytes + offset, flip, task.at<uint8_t>(y) + first, lines, run.size);
             }
             const kernels::ByteWindow window{
                 bytes + offset, bytes + run.lines() * run.size, {1, 0}, {run.size, run.inner}, lines, flip};
             return sums ? kernel->sum_columns(window, task.at<int32_t>(y) + first)
                         : kernel->max_of_columns(window, task.at<uint8_t>(y) + first);
           });
         }});
    x = y;
  }
  return true;
}

bool bind_arg_reduce(Binding& binding) {
  const auto* const op = binding.head().op.as<ir::ArgReduce>();
  if (op == nullptr) return false;
  const DType dtype = binding.operand(0).dtype();
  const AxisSplit split = split_at(binding.operand(0).type.shape(), op->axis);
  const kernels::ArgColumnsKernel of_columns = kernels::arg_columns_kernel(dtype);
  if (of_columns == nullptr || split.size > INT32_MAX) return false;
  const kernels::ArgColumns search{split.size, split.inner, op->kind == ir::ArgReduce::Kind::kMax, op->last_of_equals};
  const kernels::ArgReduceKernel of_float_rows = kernels::arg_reduce_kernel(search.greatest);
  const auto of_byte_rows = kernels::byte_reduce_kernels().arg_max_of_rows;
  const auto width = static_cast<int64_t>(size_of(dtype));
  binding.emit({.kernel = op->describe(),
                .tasks = tasks_to_read(binding, split, kElementBytes),
                .run = [=, x = binding.operand_slot(0), y = binding.result_slot()](const Task& task) {
                  for_each_run_of_lines(task, split, [&](int64_t offset, int64_t first, int64_t lines) {
                    int64_t* const indices = task.at<int64_t>(y) + first;
                    if (split.inner > 1) {
                      of_columns(search, task.at(x) + offset * width, indices, lines);
                    } else if (is_byte(dtype)) {
                      of_byte_rows(task.at<uint8_t>(x) + offset, flip_of(dtype, !search.greatest), indices, lines,
                                   split.size, search.last_of_equals);
                    } else {
                      of_float_rows(task.at<float>(x) + offset, indices, lines, split.size, search.last_of_equals);
                    }
                  });
                }});
  return true;
}

}  // namespace tercel::runtime
