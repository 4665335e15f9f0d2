#pragma once

#include <ctime>

#include "base/process.h"
#include "gil.h"

namespace tercel::python {

// Lets Python's signal handlers run during work without the GIL, so that Ctrl-C raises KeyboardInterrupt from it.
class SignalWatch : Interrupter {
  // Taking the GIL may mean waiting for another thread, so it is done seldom.
  static constexpr int64_t kPeriodMilliseconds = 100;

  static int64_t now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  }

  void check() override {
    if (now() < next_look_) return;
    const HeldGil held;
    if (PyErr_CheckSignals() < 0) throw nanobind::python_error();
    next_look_ = now() + kPeriodMilliseconds;
  }

  int64_t next_look_ = now() + kPeriodMilliseconds;
};

}  // namespace tercel::python
