// What the steps of elementwise operators share.
#pragma once

#include <algorithm>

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

}  // namespace tercel::runtime
