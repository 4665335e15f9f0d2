// Moving rows of bytes. Strides and offsets count bytes, and may be zero or negative.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tercel::kernels {

struct ByteRows {
  int64_t count;
  int64_t bytes;
  int64_t source_stride;
  int64_t target_stride;
};

using RowsKernel = void (*)(const ByteRows& rows, const std::byte* source, std::byte* target);

RowsKernel copy_kernel();
// Each target row repeats the first element, of 1, 2, 4 or 8 bytes, of its source row.
RowsKernel fill_kernel(int64_t element_size);

// Each target row is `picks` runs of `rows.bytes`, from these offsets in its source row.
using GatherKernel = void (*)(const ByteRows& rows, const int64_t* offsets, int64_t picks, const std::byte* source,
                              std::byte* target);
GatherKernel gather_kernel();

}  // namespace tercel::kernels
