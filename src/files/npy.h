// NumPy's file format for one array.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "tercel/tensor.h"

namespace tercel::files {

bool is_npy(std::span<const std::byte> bytes);

// Takes versions 1 to 3, in either byte order and either element order. The result shares nothing with `bytes`.
Tensor read_npy(std::span<const std::byte> bytes);

std::string npy_bytes(const Tensor& tensor);

}  // namespace tercel::files
