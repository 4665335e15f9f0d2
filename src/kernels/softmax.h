#pragma once

#include <cstdint>

namespace tercel::kernels {

// `lines` lines of `size` elements each. If `stride` is 1, they are rows that follow each other. Otherwise they are
// neighbouring columns, and the elements of one are `stride` apart. `beta` is positive and finite.
using SoftmaxKernel = void (*)(const float* x, float* y, int64_t lines, int64_t size, int64_t stride, float beta);

SoftmaxKernel softmax_kernel(bool log);

}  // namespace tercel::kernels
