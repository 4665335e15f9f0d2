// Matrix products in float32, a panel of columns at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/rows.h"

namespace tercel::kernels {

// c = clamp(a * panel + addend, low, high)
struct Gemm {
  Rows a;
  // A row of biases, then a row for each element of a's runs. Each is `columns` rounded up to whole vectors.
  const float* panel;
  int64_t columns;
  float* c;
  const float* addend;  // Null, or laid out as c. It may be c.
  int64_t c_stride;
  float low;
  float high;
  // What the next call will need. It is drawn into cache bit by bit, behind the arithmetic.
  std::span<const std::byte> upcoming;
};

struct GemmKernels {
  int64_t max_vectors;  // In a row of a panel.
  void (*multiply)(const Gemm& gemm);
  // Writes `depth` rows of a panel. Element k of column n is columns[n][k * depth_stride].
  void (*pack)(std::span<const float* const> columns, int64_t depth, int64_t depth_stride, float* panel);
};

// No target's panels are wider.
inline constexpr int64_t kMaxPanelColumns = 64;

const GemmKernels& gemm_kernels();

}  // namespace tercel::kernels
