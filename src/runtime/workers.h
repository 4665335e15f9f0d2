#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "base/buffer.h"

struct pthreadpool;

namespace tercel::runtime {

// The threads of a session, the caller's among them.
class Workers {
 public:
  explicit Workers(int count);

  int count() const { return static_cast<int>(shares_.size()); }

  // Calls `body(task, worker)` for each task in [0, tasks), and then throws the first error that one of them threw.
  // Each worker starts on a consecutive share, so that it meets the data of its last step again, and then helps out.
  template <class Body>
  void run(int64_t tasks, const Body& body) {
    if (tasks <= 1 || !pool_) {
      for (int64_t task = 0; task < tasks; ++task) body(task, 0);
      return;
    }
    run_in_parallel(tasks, &body, [](const void* erased, int64_t task, int worker) {
      (*static_cast<const Body*>(erased))(task, worker);
    });
  }

 private:
  using Invoke = void (*)(const void* body, int64_t task, int worker);

  struct alignas(kCacheLine) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };
  struct DestroyPool {
    void operator()(pthreadpool* pool) const;
  };

  void run_in_parallel(int64_t tasks, const void* body, Invoke invoke);
  void work(int worker) noexcept;

  std::vector<Share> shares_;
  std::unique_ptr<pthreadpool, DestroyPool> pool_;
  const void* body_ = nullptr;
  Invoke invoke_ = nullptr;
  std::mutex error_mutex_;
  std::exception_ptr error_;
};

}  // namespace tercel::runtime
