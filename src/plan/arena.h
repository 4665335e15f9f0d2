#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tercel::plan {

// Memory that is needed from one step to another, both included.
struct Lifetime {
  int64_t bytes = 0;
  int first_step = 0;
  int last_step = 0;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;  // Each a multiple of a cache line.
  int64_t bytes = 0;
};

// Places the blocks so that no two overlap while both are needed.
ArenaLayout lay_out_arena(std::span<const Lifetime> blocks);

}  // namespace tercel::plan
