#pragma once

#include <cstdint>

#include "base/dtype.h"

namespace tercel::kernels {

// Gives what `convert` gives.
using CastKernel = void (*)(const void* x, void* y, int64_t count);

// Null if the pair has no fast kernel.
CastKernel cast_kernel(DType from, DType to);

}  // namespace tercel::kernels
