#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/buffer.h"

namespace tercel::runtime {

// The threads of a session: the caller and its helpers.
//
// Unlike the usual pools, it never waits for a helper to turn up, only for tasks that one has begun. A helper that is
// asleep or has lost its core to another process costs nothing but its share of the speed.
class Workers {
 public:
  explicit Workers(int count);
  ~Workers() { stop(); }

  int count() const { return static_cast<int>(shares_.size()); }

  // Calls `body(task, worker)` for each task in [0, tasks), and then throws the first error that one of them threw.
  // Each worker starts on a consecutive share, so that it meets the data of its last step again, and then helps out.
  template <class Body>
  void run(int64_t tasks, const Body& body) {
    if (tasks <= 1 || helpers_.empty()) {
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

  // The fields of `Job::state`: how many helpers are inside, whether more may enter, and a serial number.
  static constexpr uint64_t kInside = 0xFFFF;
  static constexpr uint64_t kOpen = 1 << 16;
  static constexpr uint64_t kStopping = 1 << 17;
  static constexpr uint64_t kSerial = 1 << 18;

  struct alignas(kCacheLine) Job {
    std::atomic<uint64_t> state = 0;
    const void* body = nullptr;
    Invoke invoke = nullptr;
  };

  void start();
  // False in the child of a fork, where it drops the handles of the helpers that stayed behind.
  bool helpers_exist();
  void run_in_parallel(int64_t tasks, const void* body, Invoke invoke);
  template <class Action>
  void keeping_first_error(const Action& action) noexcept;
  void work(int worker) noexcept;
  void help(int worker);
  uint64_t await_job(uint64_t last_serial);
  void wake_sleepers();
  void stop();

  Job job_;
  std::atomic<int> sleepers_ = 0;
  std::atomic<int> alarm_ = 0;
  std::vector<Share> shares_;
  std::vector<std::thread> helpers_;
  int forks_at_start_ = 0;
  std::mutex error_mutex_;
  std::exception_ptr error_;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace tercel::runtime
