#pragma once

#include <optional>
#include <span>

#include "tercel/custom.h"

namespace tercel::formats::tflite {

struct FlexMap {
  Attributes entries;    // A boolean is an integer, and a blob a tensor of uint8.
  bool complete = true;  // False if some are left out, being nested or mixed lists.
};

// The options of a custom operator, if they are a sound FlexBuffer map.
std::optional<FlexMap> read_flex_map(std::span<const std::byte> stored);

Tensor byte_tensor(std::span<const std::byte> bytes);

}  // namespace tercel::formats::tflite
