// Between float32 and quantized integers. The operands of a block are the data, the scales and the zero points.
#pragma once

#include "base/rescale.h"
#include "kernels/binary.h"

namespace tercel::kernels {

// Null unless the integers have 8 or 16 bits.
BlockKernel quantize_kernel(DType to, Ties ties);
BlockKernel dequantize_kernel(DType from);

}  // namespace tercel::kernels
