// Kernel choice. Each binder takes the groups that its kernels suit, and leaves the others alone.
#pragma once

#include "runtime/binding.h"

namespace tercel::runtime {

// Tries every binder in turn.
bool bind_fast_kernel(Binding& binding);

// For any group of one node.
void bind_reference_kernel(Binding& binding);

bool bind_conv(Binding& binding);
bool bind_conv_transpose(Binding& binding);
bool bind_depthwise(Binding& binding);
bool bind_matmul(Binding& binding);

}  // namespace tercel::runtime
