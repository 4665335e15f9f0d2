#pragma once

#include <cstdint>

namespace tercel::kernels {

enum class Reduction : uint8_t { kSum, kMax, kMin };

// y[i] = the reduction of line i / divisor, for `lines` lines of `size` > 0 elements. If `stride` is 1, they are rows
// that follow each other. Otherwise they are neighbouring columns, and the elements of one are `stride` apart; the
// rounding of their sums is the same for calls that start a multiple of 64 columns apart.
using ReduceKernel = void (*)(const float* x, float* y, int64_t lines, int64_t size, int64_t stride, float divisor);

ReduceKernel reduce_kernel(Reduction reduction);

// y[i] = the index of the greatest or least element of row i. A NaN wins if it comes first, and otherwise never.
using ArgReduceKernel = void (*)(const float* x, int64_t* y, int64_t rows, int64_t size, bool last_of_equals);

ArgReduceKernel arg_reduce_kernel(bool greatest);

}  // namespace tercel::kernels
