#include "runtime/workers.h"

#include <chrono>
#include <system_error>
#include <utility>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/process.h"

namespace tercel::runtime {
namespace {

// Long enough to bridge the steps of a run and the gap between two runs in a loop.
constexpr std::chrono::microseconds kIdleBeforeSleep{1000};

// Polls for some microseconds. If that fails, it offers the core to a thread that may be the one it waits for.
template <class Condition>
bool spin_briefly(const Condition& is_met) {
  constexpr int kPolls = 1000;
  for (int i = 0; i < kPolls; ++i) {
    if (is_met()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("yield");
#endif
  }
  std::this_thread::yield();
  return false;
}

// Ends a helper's long task once another thread has failed, or the caller has been told to stop.
class FailureWatch : Interrupter {
 public:
  explicit FailureWatch(const std::atomic<bool>& has_failed) : has_failed_(has_failed) {}

 private:
  void check() override {
    if (has_failed_.load(std::memory_order_relaxed)) throw std::exception();
  }

  const std::atomic<bool>& has_failed_;
};

}  // namespace

Workers::Workers(int count) : shares_(count) { start(); }

void Workers::start() {
  forks_at_start_ = fork_count();
  job_.state = 0;
  helpers_.reserve(count() - 1);
  try {
    for (int worker = 1; worker < count(); ++worker) helpers_.emplace_back(&Workers::help, this, worker);
  } catch (const std::system_error& error) {
    stop();
    fail(ErrorKind::kLimitExceeded, "can't start ", count(), " threads: ", error.what());
  }
}

bool Workers::helpers_exist() {
  if (forks_at_start_ == fork_count()) return true;
  // Such a handle may be neither joined nor detached, nor destroyed without that.
  for (std::thread& helper : helpers_) std::construct_at(&helper);
  helpers_.clear();
  return false;
}

void Workers::stop() {
  if (!helpers_exist()) return;
  job_.state |= kStopping;
  wake_sleepers();
  for (std::thread& helper : helpers_) helper.join();
  helpers_.clear();
}

void Workers::wake_sleepers() {
  // Waking takes longer than many a step, and only the first of these should pay for the system call.
  if (sleepers_ == 0 || sleepers_.exchange(0) == 0) return;
  ++alarm_;
  alarm_.notify_all();
}

void Workers::run_in_parallel(int64_t tasks, const void* body, Invoke invoke) {
  if (!helpers_exist()) start();
  for (int worker = 0; worker < count(); ++worker) {
    const Interval share = even_part(tasks, count(), worker);
    shares_[worker].next.store(share.begin, std::memory_order_relaxed);
    shares_[worker].end = share.end;
  }
  job_.body = body;
  job_.invoke = invoke;
  job_.state += kSerial + kOpen;
  wake_sleepers();

  work(0);
  job_.state -= kOpen;
  while (!spin_briefly([&] { return (job_.state.load(std::memory_order_acquire) & kInside) == 0; })) {
    keeping_first_error(Interrupter::poll);
  }
  if (!error_) return;
  has_failed_ = false;
  std::rethrow_exception(std::exchange(error_, nullptr));
}

template <class Action>
void Workers::keeping_first_error(const Action& action) noexcept {
  try {
    action();
  } catch (...) {
    const std::lock_guard lock(error_mutex_);
    if (!error_) error_ = std::current_exception();
    has_failed_ = true;
  }
}

void Workers::work(int worker) noexcept {
  keeping_first_error([&, body = job_.body, invoke = job_.invoke] {
    for (int i = 0; i < count(); ++i) {
      Share& share = shares_[(worker + i) % count()];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const int64_t task = share.next.fetch_add(1, std::memory_order_relaxed);
        if (task < share.end) invoke(body, task, worker);
      }
    }
  });
}

void Workers::help(int worker) {
  const FailureWatch watch(has_failed_);
  for (uint64_t last_serial = 0;;) {
    uint64_t state = await_job(last_serial);
    if ((state & kStopping) != 0) return;
    if ((state & kOpen) != 0) {
      if (!job_.state.compare_exchange_strong(state, state + 1)) continue;
      work(worker);
      --job_.state;
    }
    last_serial = state / kSerial;
  }
}

uint64_t Workers::await_job(uint64_t last_serial) {
  uint64_t state = 0;
  const auto has_news = [&] {
    state = job_.state;
    return state / kSerial != last_serial || (state & kStopping) != 0;
  };
  if (spin_briefly(has_news)) return state;
  const auto bedtime = std::chrono::steady_clock::now() + kIdleBeforeSleep;
  while (!spin_briefly(has_news)) {
    if (std::chrono::steady_clock::now() < bedtime) continue;
    const int alarm = alarm_;
    ++sleepers_;
    if (!has_news()) alarm_.wait(alarm);
  }
  return state;
}

}  // namespace tercel::runtime
