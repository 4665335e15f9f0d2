#include "formats/onnx/reader.h"

namespace tercel::formats::onnx {

bool looks_like_model(std::span<const std::byte> /*bytes*/) { return false; }
ModelFile read(const Bytes& /*bytes*/) { return {}; }

}  // namespace tercel::formats::onnx
