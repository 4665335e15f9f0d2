#pragma once

#include "formats/external_files.h"
#include "formats/onnx/proto.h"

namespace tercel::formats::onnx {

// Where a model's tensors lie: in its own file, or in others in its folder.
class Storage {
 public:
  Storage(Bytes file, std::optional<std::filesystem::path> folder)
      : file_(std::move(file)), external_(std::move(folder)) {}

  const Bytes& file() const { return file_; }

  // The elements of an external tensor, which take `size` bytes. Throws unless they are in a file within the folder.
  Bytes external(const proto::ExternalData& place, int64_t size);

 private:
  Bytes file_;
  ExternalFiles external_;
};

}  // namespace tercel::formats::onnx
