#pragma once

#include <cstdint>

#include "tercel/tensor.h"

namespace tercel::kernels {

// Adds rows of `length` elements onto others. A source stride of 0 repeats one row.
using AccumulateKernel = void (*)(const void* source, int64_t source_stride, void* target, int64_t target_stride,
                                  int64_t rows, int64_t length);

// For float32, int32 or int64. Integers wrap.
AccumulateKernel accumulate_kernel(DType dtype);

}  // namespace tercel::kernels
