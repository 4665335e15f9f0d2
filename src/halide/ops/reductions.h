#pragma once

#include "halide/translation.h"

namespace tercel::halide {

// Those along which the result is smaller than the first operand.
Shape reduced_axes(const Stage& s);

}  // namespace tercel::halide
