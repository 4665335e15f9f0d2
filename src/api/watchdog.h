#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "base/process.h"
#include "base/text.h"

namespace tercel {

// Ends the work of its thread at the next poll, once it is cancelled or out of time.
class Watchdog : Interrupter {
 public:
  using Seconds = std::chrono::duration<double>;
  static constexpr Seconds kNever = Seconds::max();

  // No Error, so that no code on the way out takes it for a fault and tries something else.
  struct Stopped {
    std::string cause;
  };

  Watchdog(const std::atomic<bool>& cancelled, Seconds timeout)
      : cancelled_(cancelled), timeout_(timeout), start_(timeout < kNever ? Clock::now() : Clock::time_point()) {}

 private:
  using Clock = std::chrono::steady_clock;

  void check() override {
    if (cancelled_.load(std::memory_order_relaxed)) throw Stopped{"the run was cancelled"};
    if (timeout_ < kNever && Clock::now() - start_ >= timeout_)
      throw Stopped{text("the run took more than its ", timeout_.count(), " seconds")};
  }

  const std::atomic<bool>& cancelled_;
  Seconds timeout_;
  Clock::time_point start_;
};

}  // namespace tercel
