#include "runtime/binding.h"

#include <algorithm>

namespace tercel::runtime {

int Binding::threads_for(double nanoseconds) const {
  // Handing out work and gathering it again costs about a microsecond, and moves data between the cores' caches.
  constexpr double kLeastShare = 2500;
  const auto worthwhile = static_cast<int>(std::clamp(nanoseconds / kLeastShare, 1.0, static_cast<double>(threads_)));
  return static_cast<int>(choose("threads", worthwhile, {1, threads_}));
}

int64_t Binding::tasks_for(int64_t items, double nanoseconds) const {
  // Long shares are cut further, so that a thread that falls behind can be helped.
  constexpr double kLongTask = 20'000;
  constexpr double kMostPerThread = 8;
  const int threads = threads_for(nanoseconds);
  if (threads == 1) return 1;
  const auto per_thread = static_cast<int64_t>(std::clamp(nanoseconds / threads / kLongTask, 1.0, kMostPerThread));
  return std::clamp<int64_t>(items, 1, threads * per_thread);
}

}  // namespace tercel::runtime
