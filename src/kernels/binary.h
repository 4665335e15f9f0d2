// Elementwise kernels with several operands, on blocks of rows so that short rows are cheap.
#pragma once

#include <array>
#include <cstdint>

#include "base/functions.h"

namespace tercel::kernels {

struct ElementwiseBlock {
  // Strides count elements.
  struct Operand {
    const void* data = nullptr;
    int64_t row_stride = 0;
    int64_t step = 0;  // One, or zero if an element stands for its whole row. Not zero for all operands.
  };

  std::array<Operand, 3> operands;
  void* result = nullptr;  // Dense.
  int64_t rows = 0;
  int64_t length = 0;
  // Arithmetic clamps its results to these.
  float low = 0;
  float high = 0;
};

using BlockKernel = void (*)(const ElementwiseBlock& block);

// (floats, floats) -> floats, or bools for a comparison. Null if the function has no fast kernel.
BlockKernel binary_kernel(BinaryKind kind);

// (int32, int32) -> int32, which wraps and is not clamped. Null if the function has no fast kernel.
BlockKernel int32_binary_kernel(BinaryKind kind);

// (bools, if true, if false), for any elements of four bytes.
BlockKernel select_kernel();

}  // namespace tercel::kernels
