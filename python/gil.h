// Once the interpreter is exiting, it ends any other thread that asks for the GIL, by unwinding its stack. The
// destructors on that stack would ask again, and abort the process. So such a thread sleeps instead until the end.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <thread>

namespace tercel::python {

// Calls a function of Python's C API that may take the GIL. It must not throw.
template <class Call>
void call_or_sleep(const Call& call) {
  struct Guard {
    bool returned = false;
    ~Guard() {
      while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  call();
  guard.returned = true;
}

class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() noexcept(false) {
    call_or_sleep([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class HeldGil {
 public:
  HeldGil() {
    call_or_sleep([&] { state_ = PyGILState_Ensure(); });
  }
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_{};
};

}  // namespace tercel::python
