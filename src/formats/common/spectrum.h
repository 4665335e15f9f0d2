// Fourier transforms of signals whose last axis has a real part, and perhaps an imaginary one. Lengths and steps are
// int64 lists of one.
#pragma once

#include "ir/builder.h"

namespace tercel::formats {

// Signals [a, b, n, 1 or 2] as complex ones [a, b, length, 2], cut short or followed by zeros.
ir::ValueId as_complex(ir::Builder& b, ir::ValueId x, ir::ValueId length);

ir::ValueId one_sided_length(ir::Builder& b, ir::ValueId length);

// Of such signals.
ir::ValueId spectrum(ir::Builder& b, ir::ValueId x, ir::ValueId length, bool one_sided);

// [batch, samples, 1 or 2] or [batch, samples] -> [batch, frames, bins, 2]. The window may be absent.
ir::ValueId short_time_spectrum(ir::Builder& b, ir::ValueId signal, ir::ValueId step, ir::ValueId length,
                                ir::ValueId window, bool one_sided);

}  // namespace tercel::formats
