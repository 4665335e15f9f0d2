// Functions of one small integer, given by all their values.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tercel::kernels {

// y[i] = entries[x[i] ^ flip], where x is taken as unsigned and `flip` is zero or its top bit.
using TableKernel = void (*)(const void* entries, unsigned flip, const void* x, void* y, int64_t count);

// For indices of one or two bytes. Null if entries of that size have no kernel.
TableKernel table_kernel(size_t index_size, size_t entry_size);

// For bytes whose entries are clamp(index, first entry ^ f, last entry ^ f) ^ f, which are cheaper to compute than to
// look up: clamps and changes of signedness. Null if the entries are any others.
TableKernel ramp_kernel(const uint8_t* entries);

}  // namespace tercel::kernels
