// What the steps of elementwise operators share.
#pragma once

#include <algorithm>

#include "ir/ops/elementwise.h"
#include "kernels/elementwise.h"
#include "runtime/binding.h"

namespace tercel::runtime {

// Tasks start at multiples of this many elements, so that no two write to one cache line.
inline constexpr int64_t kTaskAlignment = 64;

// Given the bytes moved and the time spent on arithmetic for each element of the result.
inline int64_t elementwise_tasks(const Binding& binding, size_t bytes, double nanoseconds = 0) {
  const int64_t size = binding.result().type.size();
  const double each = nanoseconds_to_move(static_cast<int64_t>(bytes)) + nanoseconds;
  return binding.tasks_for(divide_up(size, kTaskAlignment), static_cast<double>(size) * each);
}

inline Interval elements_of(const Task& task, int64_t size) {
  const Interval share = task.share_of(divide_up(size, kTaskAlignment));
  return {share.begin * kTaskAlignment, std::min(share.end * kTaskAlignment, size)};
}

// A unary kernel with its parameters. False if there is no kernel.
class UnaryFunction {
 public:
  UnaryFunction() = default;
  explicit UnaryFunction(const ir::Unary& op)
      : kernel_(kernels::unary_kernel(op.kind)),
        alpha_(static_cast<float>(op.alpha)),
        beta_(static_cast<float>(op.beta)),
        is_slow_(op.kind >= UnaryKind::kReciprocal && op.kind <= UnaryKind::kElu) {}

  explicit operator bool() const { return kernel_ != nullptr; }
  void operator()(const float* x, float* y, int64_t count) const { kernel_(x, y, count, alpha_, beta_); }
  // For each element, roughly.
  double nanoseconds() const { return is_slow_ ? 0.2 : 0; }

 private:
  kernels::UnaryKernel kernel_ = nullptr;
  float alpha_ = 0;
  float beta_ = 0;
  bool is_slow_ = false;
};

}  // namespace tercel::runtime
