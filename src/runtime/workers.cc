#include "runtime/workers.h"

#include <pthreadpool.h>

#include <utility>

#include "base/arithmetic.h"
#include "base/check.h"

namespace tercel::runtime {

void Workers::DestroyPool::operator()(pthreadpool* pool) const { pthreadpool_destroy(pool); }

Workers::Workers(int count) : shares_(count) {
  if (count == 1) return;
  pool_.reset(pthreadpool_create(count));
  if (!pool_) fail(ErrorKind::kLimitExceeded, "can't start ", count, " threads");
}

void Workers::run_in_parallel(int64_t tasks, const void* body, Invoke invoke) {
  body_ = body;
  invoke_ = invoke;
  for (int worker = 0; worker < count(); ++worker) {
    const Interval share = even_part(tasks, count(), worker);
    shares_[worker].next.store(share.begin, std::memory_order_relaxed);
    shares_[worker].end = share.end;
  }
  const auto work_as = [](void* self, size_t worker) { static_cast<Workers*>(self)->work(static_cast<int>(worker)); };
  pthreadpool_parallelize_1d(pool_.get(), work_as, this, shares_.size(), 0);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void Workers::work(int worker) noexcept {
  try {
    for (int i = 0; i < count(); ++i) {
      Share& share = shares_[(worker + i) % count()];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const int64_t task = share.next.fetch_add(1, std::memory_order_relaxed);
        if (task < share.end) invoke_(body_, task, worker);
      }
    }
  } catch (...) {
    const std::lock_guard lock(error_mutex_);
    if (!error_) error_ = std::current_exception();
  }
}

}  // namespace tercel::runtime
