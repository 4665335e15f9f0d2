// Resampling channels-last images.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/arithmetic.h"

namespace tercel::kernels {

// A result along one axis is input[low] * (1 - weight) + input[high] * weight, or just input[low] if the weight is 0.
struct ResizeSample {
  int64_t low;
  int64_t high;
  float weight;
};

// Where pixels are shorter than a vector, each vector of a dense output row is shuffled from two of the input row.
struct ResizeShuffles {
  std::vector<int64_t> starts;  // For each vector: where the one with its lows starts, then the one with its highs.
  std::vector<int32_t> lanes;   // For each vector: the lanes of its lows, then those of its highs.
  std::vector<float> weights;   // For each lane.
};

// For elements of four bytes. Empty if the sources lie too far apart.
ResizeShuffles find_shuffles(std::span<const ResizeSample> columns, int64_t input_width, int64_t channels);

// Strides count bytes.
struct ResizeGeometry {
  std::vector<ResizeSample> rows;     // One for each output row,
  std::vector<ResizeSample> columns;  // and column.
  ResizeShuffles shuffles;            // May be empty.
  int64_t pixel_bytes;
  int64_t input_pixel_stride;
  int64_t input_row_stride;
  int64_t output_pixel_stride;
  int64_t output_row_stride;

  int64_t line_bytes() const { return round_up(std::ssize(columns) * pixel_bytes, 64); }
};

// Computes some rows of one image. Both pointers are those of row 0.
using ResizeKernel = void (*)(const ResizeGeometry& geometry, const std::byte* input, std::byte* output, Interval rows,
                              std::byte* scratch);

// For any element type. Needs no scratch.
ResizeKernel nearest_resize_kernel();
// For floats. Needs two lines of scratch.
ResizeKernel linear_resize_kernel();

}  // namespace tercel::kernels
