// Recurrent layers in float32: all steps in one call, with each gate going from its sums to the state in registers.
#pragma once

#include <array>
#include <cstdint>

#include "base/cell.h"

namespace tercel::kernels {

// Some consecutive rows of a batch. The pointers are at the first of them.
struct Recurrence {
  int64_t steps;
  int64_t rows;
  int64_t units;
  // For each vector of units, a panel as gemm.h has them, with one vector of columns for each gate.
  const float* panels;
  const float* x;
  float* y;
  int64_t step_stride;  // In rows of x and y. Negative to go backwards.
  std::array<const float*, 2> initial;
  std::array<float*, 2> last;
  float cell_limit;
  float* scratch;  // `kScratchRows` for each row, of `units` rounded up to whole vectors.

  static constexpr int64_t kScratchRows = 3;
};

struct RecurrentKernel {
  // Rows are taken this many at a time. Calls that start at multiples of it give the same bits as a single one.
  int64_t tile_rows;
  void (*run)(const Recurrence& recurrence);
};

RecurrentKernel recurrent_kernel(Cell cell);

}  // namespace tercel::kernels
