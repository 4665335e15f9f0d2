// What happens to a run from outside: a wish to stop it, and a fork of its process.
#pragma once

#include <utility>

namespace tercel {

// While one lives, long work on its thread calls `check` now and then, which stops the work by throwing.
class Interrupter {
 public:
  Interrupter() : outer_(std::exchange(innermost_, this)) {}
  Interrupter(const Interrupter&) = delete;
  Interrupter& operator=(const Interrupter&) = delete;
  virtual ~Interrupter() { innermost_ = outer_; }

  static void poll() {
    for (Interrupter* each = innermost_; each != nullptr; each = each->outer_) each->check();
  }

 private:
  virtual void check() = 0;

  static inline thread_local Interrupter* innermost_ = nullptr;
  Interrupter* const outer_;
};

// It is greater in a child than it was in the parent, all of whose other threads the child lacks.
int fork_count();

}  // namespace tercel
