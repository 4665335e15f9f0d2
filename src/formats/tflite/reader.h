#pragma once

#include "formats/formats.h"

namespace tercel::formats::tflite {

// Whether the first bytes are those of this format. The file may still be truncated or corrupt.
bool looks_like_model(std::span<const std::byte> bytes);

ModelFile read(const Bytes& bytes, const ReadOptions& options);

}  // namespace tercel::formats::tflite
