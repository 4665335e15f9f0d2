// Matrix products of integers, with exact int32 sums that wrap.
#pragma once

#include <cstdint>

#include "base/dtype.h"
#include "kernels/rows.h"

namespace tercel::kernels {

// What one int32 lane multiplies at a time.
enum class Factors : uint8_t {
  kPairs,  // Two int16 by two int16.
  kQuads,  // Four kQuadInput by four int8.
};

#if defined(__x86_64__)
constexpr DType kQuadInput = DType::kUInt8;
#else
constexpr DType kQuadInput = DType::kInt8;
#endif

// sums = a * panels + row_sum_factor * (the sum of each row of a)
struct IntegerGemm {
  static constexpr int64_t kMaxRows = 96;

  // A run is read in whole pairs or quads. The weights for what lies beyond its end are zero.
  Rows a;
  // One after the other, all but the last of full width. Each has `panel_rows` rows: the biases, then the lanes of
  // weights for each pair or quad.
  const int32_t* panels;
  int64_t panel_rows;
  int64_t columns;
  int32_t row_sum_factor;  // Only for quads.
  int32_t* sums;
  int64_t sums_stride;
};

struct IntegerGemmKernel {
  int64_t panel_width;
  void (*multiply)(const IntegerGemm& gemm);
  // Quads that the CPU has no instruction for only pay for a single row, which waits for its weights.
  bool is_native = true;
};

IntegerGemmKernel integer_gemm_kernel(Factors factors);

}  // namespace tercel::kernels
