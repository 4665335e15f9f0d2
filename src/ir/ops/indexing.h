// Rules for indices outside an axis, which reference and fast kernels share.
#pragma once

#include <algorithm>

#include "base/check.h"
#include "ir/ops/movement.h"

namespace tercel::ir {

// `index` counted from the front. Throws unless it is in [-size, size).
inline int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) {
    fail(ErrorKind::kInvalidInput, "the index ", index, " is out of range for a size of ", size);
  }
  return index < 0 ? index + size : index;
}

// The index in [0, size) that fills `index`, or -1 for the constant.
inline int64_t pad_source(Pad::Mode mode, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return index;
  const auto wrapped = [&](int64_t period) { return (index % period + period) % period; };
  switch (mode) {
    using enum Pad::Mode;
    case kConstant: return -1;
    case kEdge: return index < 0 ? 0 : size - 1;
    case kReflect: return size == 1 ? 0 : std::min(wrapped(2 * size - 2), 2 * size - 2 - wrapped(2 * size - 2));
    case kSymmetric: return std::min(wrapped(2 * size), 2 * size - 1 - wrapped(2 * size));
    case kWrap: return wrapped(size);
  }
  return -1;
}

}  // namespace tercel::ir
