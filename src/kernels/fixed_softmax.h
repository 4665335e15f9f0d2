// Softmax of rows of 8-bit integers, from tables by an element's distance from the greatest of its row.
#pragma once

#include <array>
#include <cstdint>

#include "tercel/tensor.h"

namespace tercel::kernels {

struct SoftmaxTables {
  std::array<int32_t, 256> exponentials;
  std::array<int32_t, 256> summands;  // The same with `sum_shift` fewer bits.
  int sum_shift;
};

using FixedSoftmaxKernel = void (*)(const SoftmaxTables& tables, const void* x, void* y, int64_t rows, int64_t size);

// The whole range of `to`, of 8 or 16 bits, stands for [0, 1).
FixedSoftmaxKernel fixed_softmax_kernel(DType from, DType to);

}  // namespace tercel::kernels
