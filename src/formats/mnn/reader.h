#pragma once

#include "formats/formats.h"

namespace tercel::formats::mnn {

bool looks_like_model(std::span<const std::byte> bytes);

ModelFile read(const Bytes& bytes, const ReadOptions& options);

}  // namespace tercel::formats::mnn
