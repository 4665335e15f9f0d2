#pragma once

#include <algorithm>

#include "base/shape.h"
#include "runtime/step.h"

namespace tercel::runtime {

// Tasks share out the lines along an axis as pieces: single rows if the axis is the innermost one, and otherwise strips
// of this many neighbouring columns.
inline constexpr int64_t kStripWidth = 64;

inline int64_t piece_count(const AxisSplit& split) { return split.outer * divide_up(split.inner, kStripWidth); }

// Calls `visit(offset, first_line, lines)` for each run of neighbouring lines in the task's share. The offset is that
// of the run's first element.
template <class Visit>
void for_each_run_of_lines(const Task& task, const AxisSplit& split, const Visit& visit) {
  const Interval share = task.share_of(piece_count(split));
  if (split.inner == 1) return visit(share.begin * split.size, share.begin, share.size());
  const int64_t strips = divide_up(split.inner, kStripWidth);
  for (int64_t outer = share.begin / strips; outer * strips < share.end; ++outer) {
    const int64_t begin = std::max<int64_t>(share.begin - outer * strips, 0) * kStripWidth;
    const int64_t end = std::min((share.end - outer * strips) * kStripWidth, split.inner);
    visit(outer * split.size * split.inner + begin, outer * split.inner + begin, end - begin);
  }
}

}  // namespace tercel::runtime
