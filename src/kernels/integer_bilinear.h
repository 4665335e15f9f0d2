// Bilinear resampling of dense, channels-last images of integers.
#pragma once

#include "kernels/resize.h"
#include "tercel/tensor.h"

namespace tercel::kernels {

enum class BilinearMethod {
  // These two sum exactly, and round with ties away from zero. The weights are multiples of a power of two.
  kShort,  // For 8-bit elements, where those of rows and of columns together have at most 8 bits of fraction.
  kWide,   // Each has at most 10.
  kFloat,  // For uint8: four products, summed in float32.
};

struct BilinearGeometry {
  static constexpr int kShortBits = 8;
  static constexpr int kWideBits = 10;
  // Lines are read and written by whole vectors, and have room for that.
  static constexpr int64_t kMostLanes = 32;

  std::vector<ResizeSample> rows;     // One for each output row,
  std::vector<ResizeSample> columns;  // and column.
  int64_t input_width;
  int64_t channels;
  int column_bits = 0;                 // For kShort.
  std::vector<float> element_weights;  // For kFloat: a line of the columns' weights.

  int64_t input_row_size() const { return input_width * channels; }
  int64_t output_row_size() const { return std::ssize(columns) * channels; }
  int64_t line_size() const { return round_up(output_row_size(), kMostLanes) + kMostLanes; }
  int64_t scratch_bytes() const { return 4 * (4 * line_size() + input_row_size() + kMostLanes); }
};

// Computes some rows of one image. Both pointers are those of row 0.
using BilinearKernel = void (*)(const BilinearGeometry& geometry, const void* input, void* output, Interval rows,
                                std::byte* scratch);

BilinearKernel integer_bilinear_kernel(DType dtype, BilinearMethod method);

}  // namespace tercel::kernels
