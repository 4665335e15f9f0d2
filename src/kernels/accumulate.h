#pragma once

#include <cstdint>

namespace tercel::kernels {

// Adds rows of `length` elements onto others. A source stride of 0 repeats one row.
using AccumulateKernel = void (*)(const float* source, int64_t source_stride, float* target, int64_t target_stride,
                                  int64_t rows, int64_t length);

AccumulateKernel accumulate_kernel();

}  // namespace tercel::kernels
