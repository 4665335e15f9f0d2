#pragma once

#include <cstdint>

#include "base/dtype.h"

namespace tercel::runtime {

constexpr bool is_byte(DType dtype) { return dtype == DType::kInt8 || dtype == DType::kUInt8; }

// What makes an 8-bit type unsigned and keeps its order, or reverses it.
constexpr uint8_t flip_of(DType dtype, bool reverses = false) {
  return (dtype == DType::kInt8 ? 0x80 : 0) ^ (reverses ? 0xFF : 0);
}

}  // namespace tercel::runtime
