// Between quantized integers and the float32 that they stand for.
#pragma once

#include "ir/compose.h"

namespace tercel::formats {

ir::ValueId to_reals(ir::Builder& b, ir::ValueId x, const Quantization& quantization);
ir::ValueId to_integers(ir::Builder& b, ir::ValueId x, DType dtype, const Quantization& quantization,
                        Ties ties = Ties::kAway);

}  // namespace tercel::formats
