#include "runtime/binding.h"

#include <algorithm>
#include <cmath>

namespace tercel::runtime {

int Binding::threads_for(double nanoseconds) const {
  // Each thread adds so much for handing out work and gathering it again. With n, the time is work / n + n * that.
  // After a step that was shared, going on alone has a price too: fetching its results from the other cores.
  const bool follows_shared = !steps_.empty() && steps_.back().parallel && steps_.back().tasks > 1;
  const double per_thread = follows_shared ? 100 : 300;
  const auto worthwhile =
      static_cast<int>(std::clamp(std::sqrt(nanoseconds / per_thread), 1.0, static_cast<double>(threads_)));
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
