// NumPy's ZIP archive of named arrays.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "tercel/tensor.h"

namespace tercel::files {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

bool is_npz(std::span<const std::byte> bytes);

// The members in the archive's order, compressed or not.
std::vector<NamedTensor> read_npz(std::span<const std::byte> bytes);

// An uncompressed archive in this order. Equal arrays give equal bytes.
std::string npz_bytes(const std::vector<NamedTensor>& members);

}  // namespace tercel::files
