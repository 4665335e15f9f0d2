// The limits of tercel/limits.h, for the code that keeps to them.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/check.h"

namespace tercel {

enum class Limit : uint8_t { kMemory, kTensorBytes, kNodes, kNesting, kLoopIterations, kUnpackedBytes };

// Throws if TERCEL_LIMITS is malformed.
int64_t limit(Limit which);

// Says that `what` is over the limit, and how to raise that.
[[noreturn]] void refuse_over(Limit which, std::string_view what);

// The parts say what `amount` is, and are only formatted on failure.
template <class... Parts>
void check_limit(Limit which, int64_t amount, const Parts&... what) {
  if (amount > limit(which)) refuse_over(which, text(what...));
}

}  // namespace tercel
