#pragma once

#include <algorithm>
#include <vector>

#include "base/arithmetic.h"
#include "kernels/target.h"

namespace tercel::runtime {

// Columns that a kernel holds in registers at once.
struct Panel {
  int64_t group;
  int64_t first_column;  // Counted over all groups.
  int64_t columns;
  int64_t width;         // `columns` rounded up to whole vectors.
  int64_t width_before;  // Of all the panels before this one.
};

// Each group's panels are as equal as can be.
inline std::vector<Panel> cut_into_panels(int64_t groups, int64_t columns, int64_t max_vectors) {
  const int64_t lanes = kernels::float_lanes();
  const int64_t per_group = columns / groups;
  const int64_t vectors = divide_up(per_group, lanes);
  const int64_t count = divide_up(vectors, max_vectors);
  std::vector<Panel> panels;
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t i = 0; i < count; ++i) {
      const Interval part = even_part(vectors, count, i);
      const int64_t first = part.begin * lanes;
      panels.push_back({group, group * per_group + first, std::min(part.end * lanes, per_group) - first,
                        part.size() * lanes, group * vectors * lanes + first});
    }
  }
  return panels;
}

}  // namespace tercel::runtime
