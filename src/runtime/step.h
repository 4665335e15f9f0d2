#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/arithmetic.h"
#include "ir/ops/window.h"

namespace tercel::runtime {

// Stands for an address that is only known when the program runs. The default one is the null pointer.
struct Slot {
  int index = 0;

  bool operator==(const Slot&) const = default;
  explicit operator bool() const { return index != 0; }
};

// One of the independent pieces of a step.
struct Task {
  int64_t index;
  int64_t count;
  std::byte* scratch;  // The running thread's own, aligned to a cache line.
  std::byte* const* addresses;

  template <class T = std::byte>
  T* at(Slot slot) const {
    return reinterpret_cast<T*>(addresses[slot.index]);
  }

  // This task's share of [0, total).
  Interval share_of(int64_t total) const { return even_part(total, count, index); }
};

// The lines of an image. In a ring, each takes the place of the one `period` lines before it.
struct InputLines {
  const std::byte* first;  // Where line 0 is, or would be: only the lines that are needed have to exist.
  int64_t line_bytes;
  int64_t period = 0;

  template <class T = std::byte>
  const T* at(int64_t line) const {
    return reinterpret_cast<const T*>(first + (period > 0 ? line % period : line) * line_bytes);
  }
};

class Upcoming;

// A step as one that can compute any lines of an image on their own, and so be part of a chain.
struct LineKernel {
  struct Band {
    InputLines x;
    std::byte* y;  // Where line 0 is, or would be.
    int64_t image;
    Interval lines;
    Upcoming* upcoming = nullptr;
  };

  Slot input;
  Slot output;
  int64_t images = 1;
  ir::WindowAxis axis;
  int64_t input_line_bytes = 0;
  int64_t output_line_bytes = 0;
  int64_t input_planes = 1;  // With several, each holds a part of every line, and the step can only begin a chain.
  bool reads_rings = false;
  int64_t weight_bytes = 0;
  int64_t scratch_bytes = 0;
  double nanoseconds = 0;
  std::function<void(const Task&, const Band&)> run;
};

// A kernel with all its arguments. Its tasks run in any order, on any threads, and allocate nothing.
struct Step {
  std::string kernel;  // For profiles: "conv 3x3 s2 + relu".
  int64_t tasks = 1;
  int64_t scratch_bytes = 0;
  std::function<void(const Task&)> run;
  bool parallel = true;                     // If not, the caller's thread runs all tasks.
  std::shared_ptr<const LineKernel> lines;  // May be null.
};

}  // namespace tercel::runtime
