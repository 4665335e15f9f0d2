#pragma once

#include <cstdint>

#include "base/process.h"
#include "runtime/binding.h"
#include "runtime/steps/runs.h"

namespace tercel::runtime {

// A matrix product as its cutting sees it: independent images, each of lines that each hold some rows, times panels of
// weights.
struct ProductSize {
  int64_t images = 1;
  int64_t lines = 1;
  int64_t rows_per_line = 1;
  int64_t panels = 1;
  int64_t input_bytes_per_line = 0;
  int64_t output_bytes_per_line = 0;
  int64_t weight_bytes = 0;
  int64_t halo_lines = 0;  // What a block copies beyond its own input, in lines.
  double nanoseconds = 0;
};

// Cuts a product into tasks for the threads, and these into blocks for the caches.
class Tiling {
 public:
  Tiling(const Binding& binding, const ProductSize& size);

  int64_t tasks() const { return line_parts_ * panel_parts_; }
  int64_t most_lines() const { return block_lines_; }

  // Calls `visit(image, lines, panels, lines_left)` for each block of the task. It has `lines_left` more in the image.
  template <class Visit>
  void for_each_block(const Task& task, const Visit& visit) const {
    const Interval panels = even_part(size_.panels, panel_parts_, task.index / line_parts_);
    for_each_group(even_part(size_.images * size_.lines, line_parts_, task.index % line_parts_), size_.lines,
                   [&](int64_t image, Interval part) {
                     if (image > 0) Interrupter::poll();
                     for_each_block(part, [&](Interval lines) { visit(image, lines, panels, part.end - lines.end); });
                   });
  }

  // Calls `visit(lines)` for each block of these lines of one image.
  template <class Visit>
  void for_each_block(Interval lines, const Visit& visit) const {
    while (lines.size() > 0) {
      // A short rest is shared with the block before it.
      const int64_t left = lines.size();
      const int64_t count = left <= block_lines_ ? left : left < 2 * block_lines_ ? left / 2 : block_lines_;
      visit(Interval{lines.begin, lines.begin + count});
      lines.begin += count;
      if (lines.size() > 0) Interrupter::poll();
    }
  }

 private:
  ProductSize size_;
  int64_t line_parts_ = 1;
  int64_t panel_parts_ = 1;
  int64_t block_lines_ = 1;
};

}  // namespace tercel::runtime
