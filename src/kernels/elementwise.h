#pragma once

#include <cstdint>

#include "base/functions.h"

namespace tercel::kernels {

// y[i] = f(x[i]). `y` may be `x`.
using UnaryKernel = void (*)(const float* x, float* y, int64_t count, float alpha, float beta);

// Null if the function has no fast kernel.
UnaryKernel unary_kernel(UnaryKind kind);
// For pow(x, exponent), and null unless that takes just a root, a division or a few products.
UnaryKernel power_kernel(double exponent);

}  // namespace tercel::kernels
