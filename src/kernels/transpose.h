#pragma once

#include <cstddef>
#include <cstdint>

namespace tercel::kernels {

// `count` matrices of [rows, columns], each to become [columns, rows]. Strides and steps count bytes.
struct Matrices {
  int64_t rows;
  int64_t columns;
  int64_t source_stride;  // From row to row.
  int64_t target_stride;
  int64_t count;
  int64_t source_step;  // From matrix to matrix.
  int64_t target_step;
};

// The pointers need no alignment.
using TransposeKernel = void (*)(const Matrices& matrices, const std::byte* source, std::byte* target);

// For elements of 1, 2, 4 or 8 bytes; else null.
TransposeKernel transpose_kernel(int64_t element_size);

}  // namespace tercel::kernels
