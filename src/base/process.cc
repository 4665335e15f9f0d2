#include "base/process.h"

#include <pthread.h>

namespace tercel {

int fork_count() {
  static int count = 0;
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

}  // namespace tercel
