// Sums, averages and extremes of bytes. Each byte is first made unsigned by `^ flip`, and a result is turned back.
#pragma once

#include <cstdint>

namespace tercel::kernels {

// The taps of `columns` neighbouring results.
struct ByteWindow {
  struct Taps {
    int64_t count;
    int64_t step;
  };

  const uint8_t* first;
  const uint8_t* end;  // Of the tensor. Up to here a kernel may read more than it needs.
  Taps outer;
  Taps inner;
  int64_t columns;
  uint8_t flip;
};

// The most taps whose average float32 gets right.
inline constexpr int64_t kMostAveragedTaps = 1 << 16;

struct ByteReduceKernels {
  void (*sum_columns)(const ByteWindow& window, int32_t* y);
  // The sum divided by `divisor`, with ties away from zero.
  void (*average_columns)(const ByteWindow& window, int64_t divisor, uint8_t* y);
  // With the other bits flipped too, these find minima.
  void (*max_of_columns)(const ByteWindow& window, uint8_t* y);
  void (*max_of_rows)(const uint8_t* x, uint8_t flip, uint8_t* y, int64_t rows, int64_t size);
  void (*sum_rows)(const uint8_t* x, uint8_t flip, int32_t* y, int64_t rows, int64_t size);
  // The index of the greatest of each row.
  void (*arg_max_of_rows)(const uint8_t* x, uint8_t flip, int64_t* y, int64_t rows, int64_t size, bool last_of_equals);
};

const ByteReduceKernels& byte_reduce_kernels();

}  // namespace tercel::kernels
