#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string_view>

#include "base/bytes.h"

namespace tercel::formats {

// The files beside a model that hold its weights.
class ExternalFiles {
 public:
  // A model that is not loaded from a file has no folder.
  explicit ExternalFiles(std::optional<std::filesystem::path> folder) : folder_(std::move(folder)) {}

  // Throws unless `location` names a file within the folder that has these bytes.
  Bytes read(std::string_view location, int64_t offset, int64_t size);

 private:
  std::optional<std::filesystem::path> folder_;
  std::map<std::filesystem::path, Bytes> mapped_;
};

}  // namespace tercel::formats
