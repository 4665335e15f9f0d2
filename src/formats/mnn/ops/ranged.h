// The TENSORFLOW form of the operators that also have a TFLITE one. A quantized tensor comes with the range of reals
// that it spans, as two more inputs or outputs, in the order of TensorFlow's operator of the same name.
#pragma once

#include "formats/mnn/context.h"

namespace tercel::formats::mnn::ranged {

// The inputs decide, not the table's `format`: MNN ignores that, and not every table has one.
bool has_ranges(const Context& c);

ir::ValueId dequantize(Context& c);
ir::ValueIds add(Context& c);
ir::ValueIds concatenate(Context& c);
// The weights are laid out for `conv`.
ir::ValueIds convolve(Context& c, const ir::Conv& conv, ir::ValueId weights);
// Rounded down.
ir::ValueId average(ir::Builder& b, const ir::Pool& pool, ir::ValueId x);
// y, and the range that the last two inputs give.
ir::ValueIds with_input_range(Context& c, ir::ValueId y);

}  // namespace tercel::formats::mnn::ranged
