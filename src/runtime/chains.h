// Depth-first fusion. Where images are too large for the cache, consecutive steps take turns on a band of lines, and
// what lies between them never exists as a whole.
#pragma once

#include <span>

#include "runtime/chooser.h"
#include "runtime/step.h"

namespace tercel::runtime {

// How many steps from the first on are better run as one chain; at least 1. Each of them must have `lines`, and be the
// only reader of the one before.
size_t chain_length(std::span<const Step> steps, int threads, const Chooser& choose);

Step fuse_chain(std::span<const Step> steps, int threads, const Chooser& choose);

}  // namespace tercel::runtime
