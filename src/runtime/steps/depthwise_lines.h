#pragma once

#include "runtime/steps/windows.h"

namespace tercel::runtime {

// Emits a depthwise convolution of any arithmetic, given the weights, scratch memory and function of its kernel. That
// sees an input with as many channels as the result: if each gives several, a step repeats them first.
void emit_depthwise(Binding& binding, const ConvShape& conv, LineKernel kernel, int64_t block_lines = 1);

}  // namespace tercel::runtime
