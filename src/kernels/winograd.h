// The transforms of Winograd's convolution. A tile of `points` x `points` inputs gives `outputs` x `outputs` results
// with one product for each point, where the plain way takes one for each tap of each result.
#pragma once

#include <cstdint>
#include <span>

#include "base/arithmetic.h"

namespace tercel::kernels {

// Tiles are counted through all images. A plane is a matrix with a row for each tile, and there is one for each point.
struct WinogradTiles {
  int64_t height;
  int64_t width;
  int64_t channels;  // For the output, the distance between pixels.
  int64_t tiles_high;
  int64_t tiles_wide;
  Interval tiles;
  float* planes;
  int64_t plane_stride;
  int64_t row_stride;  // Whole vectors.
};

struct WinogradEpilogue {
  int64_t columns;      // The channels in the planes. The three pointers are those of the first.
  const float* bias;    // May be null.
  const float* addend;  // Null, or laid out as y.
  float* y;
  float low;
  float high;
};

struct WinogradKernels {
  int64_t taps;
  int64_t outputs;
  // From `size` weights for each tap, one after the other, to as many for each point.
  void (*transform_weights)(const float* taps, int64_t size, float* planes, int64_t plane_stride);
  void (*transform_input)(const WinogradTiles& input, const float* x, int64_t pad_top, int64_t pad_left);
  void (*transform_output)(const WinogradTiles& output, const WinogradEpilogue& epilogue);

  int64_t points() const { return taps + outputs - 1; }
};

std::span<const WinogradKernels> winograd_kernels();

}  // namespace tercel::kernels
