// The index of the greatest or least element along an axis that is not the last.
#pragma once

#include <cstdint>

#include "base/dtype.h"

namespace tercel::kernels {

struct ArgColumns {
  int64_t size;    // Of a column, below 2^31.
  int64_t stride;  // Between its elements.
  bool greatest;
  bool last_of_equals;
};

// For `columns` neighbouring columns. A NaN wins if it comes first, and otherwise never.
using ArgColumnsKernel = void (*)(const ArgColumns& search, const void* x, int64_t* y, int64_t columns);

// Null for a type that has none.
ArgColumnsKernel arg_columns_kernel(DType dtype);

}  // namespace tercel::kernels
