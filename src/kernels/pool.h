// Max and average pooling of channels-last images.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/arithmetic.h"
#include "tercel/tensor.h"

namespace tercel::kernels {

// The taps of one result along one axis, without those that fall outside the input.
struct PoolSpan {
  int64_t first;
  int64_t count;
  float scale;  // This axis' factor of an average.
};

// Strides count elements.
struct PoolGeometry {
  const PoolSpan* rows;     // One for each output row,
  const PoolSpan* columns;  // and column.
  int64_t row_dilation;
  int64_t column_dilation;
  int64_t column_taps;
  int64_t column_stride;
  int64_t pad_left;
  int64_t input_width;
  int64_t output_width;
  int64_t channels;
  int64_t input_pixel_stride;
  int64_t input_row_stride;
  int64_t output_pixel_stride;
  int64_t output_row_stride;

  // One input row, and room to load a whole vector from its last element.
  int64_t scratch_bytes(int64_t element_size) const { return input_width * channels * element_size + 64; }
};

// Computes some rows of one image. Both pointers are those of row 0.
using PoolKernel = void (*)(const PoolGeometry& geometry, const void* input, void* output, Interval rows,
                            std::byte* scratch);

// Null for a type that has none. A maximum ignores NaN.
PoolKernel max_pool_kernel(DType dtype);
PoolKernel average_pool_kernel(DType dtype);

}  // namespace tercel::kernels
