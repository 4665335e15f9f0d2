#pragma once

#include <cstdint>

namespace tercel::kernels {

struct LayerNormRows {
  const float* x;
  float* y;
  int64_t rows;
  int64_t size;
  const float* scale;  // Either may be null.
  const float* shift;
  float epsilon;
  bool centred;
};

using LayerNormKernel = void (*)(const LayerNormRows& rows);

LayerNormKernel layer_norm_kernel();

}  // namespace tercel::kernels
