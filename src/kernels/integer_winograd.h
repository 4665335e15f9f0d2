// The transforms of Winograd's 3x3 convolution in integers: a tile of 4x4 inputs gives 2x2 results with 16 products.
// The weights' transform is doubled along each axis to keep it whole, so the products add up to four times the results.
#pragma once

#include <cstdint>

namespace tercel::kernels {

// Results in one or two lines, covered by tiles from the left. A tile that sticks out touches nothing beyond the strip
// and its input. There is a plane for each of the 16 points, line by line, with a row for each tile.
struct WinogradStrip {
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t pixel_stride;
  int64_t line_stride;
  int64_t plane_stride;
  int64_t row_stride;
};

struct IntegerWinogradKernels {
  static constexpr int64_t kPoints = 16;
  static constexpr int64_t kLeastInputChannels = 16;

  // From the 9 taps of one output channel, each of `channels` bytes, to as many for each point, `stride` apart. A
  // weight is (byte ^ flip) - zero. Returns the sum of the weights.
  int32_t (*transform_weights)(const uint8_t* taps, int64_t channels, uint8_t flip, int16_t zero, int16_t* points,
                               int64_t stride);
  // `x` has two more lines and columns than the strip.
  void (*transform_input)(const WinogradStrip& strip, const int16_t* x, int16_t* planes);
  // Exact if the results less their biases are within 30 bits. The planes and the biases are whole vectors.
  void (*transform_output)(const WinogradStrip& strip, const int32_t* planes, const int32_t* biases, int32_t* sums);
};

const IntegerWinogradKernels& integer_winograd_kernels();

}  // namespace tercel::kernels
