// Walking a task's share of a loop in runs that one kernel call can take.
#pragma once

#include <algorithm>

#include "base/strided.h"

namespace tercel::runtime {

// Calls `visit(group, part)` for each group of `size` items that `items` meets, such as the images of a range of rows.
template <class Visit>
void for_each_group(Interval items, int64_t size, Visit&& visit) {
  for (int64_t group = items.begin / size, start = group * size; start < items.end; ++group, start += size) {
    visit(group, Interval{std::max<int64_t>(items.begin - start, 0), std::min(items.end - start, size)});
  }
}

// Calls `visit(source_offset, target_offset, count)` for each run along the last axis in a range of positions.
template <class Visit>
void for_each_run(const StridedLoop<2>& loop, Interval positions, Visit&& visit) {
  if (positions.size() <= 0) return;
  const int64_t length = loop.row_length();
  const int64_t first_row = positions.begin / length;
  int64_t skipped = positions.begin - first_row * length;
  int64_t left = positions.size();
  loop.for_rows({first_row, divide_up(positions.end, length)}, [&](const auto& offsets) {
    const int64_t count = std::min(length - skipped, left);
    visit(offsets[0] + skipped * loop.step(0), offsets[1] + skipped * loop.step(1), count);
    left -= count;
    skipped = 0;
  });
}

}  // namespace tercel::runtime
