// The IR only stores complex64, so these compute with its float32 parts.
#pragma once

#include "ir/builder.h"

namespace tercel::formats::tflite {

// Like `ir::cast`, but either type may be complex64. The imaginary part is dropped, or 0.
ir::ValueId cast_any(ir::Builder& b, ir::ValueId x, DType to);

ir::ValueId complex_product(ir::Builder& b, ir::ValueId x, ir::ValueId y);

}  // namespace tercel::formats::tflite
