#include "formats/external_files.h"

#include <algorithm>

#include "base/check.h"

namespace tercel::formats {
namespace {

namespace fs = std::filesystem;

fs::path without_links(const fs::path& path) {
  std::error_code error;
  fs::path resolved = fs::canonical(path, error);
  require(!error, "can't open the file: ", error.message());
  return resolved;
}

// A model must not be able to make Tercel read, and hand out, any other file of the user's.
fs::path find_within(const fs::path& folder, std::string_view location) {
  const fs::path relative(location);
  require(!location.empty() && location.find('\0') == std::string_view::npos, "this is not the name of a file");
  require(relative.is_relative() && std::ranges::count(relative, fs::path("..")) == 0,
          "the path must be relative to the model's folder, and have no '..'");
  const fs::path root = without_links(folder.empty() ? "." : folder);
  fs::path path = without_links(root / relative);
  require(std::ranges::mismatch(root, path).in1 == root.end(), "a link leads out of the model's folder");
  std::error_code error;
  require(fs::is_regular_file(path, error), "this is not a regular file");
  return path;
}

}  // namespace

Bytes ExternalFiles::read(std::string_view location, int64_t offset, int64_t size) {
  if (!folder_) unsupported("external data in a model that is not loaded from a file");
  return in_context("its file " + in_quotes(location), [&, &folder = *folder_] {
    const fs::path path = find_within(folder, location);
    auto found = mapped_.find(path);
    if (found == mapped_.end()) found = mapped_.emplace(path, Bytes::of_file(path.string())).first;
    const Bytes& bytes = found->second;
    require(offset >= 0 && size >= 0 && size <= std::ssize(bytes.data) - offset, size, " bytes at offset ", offset,
            " don't lie within its ", bytes.data.size());
    return bytes.part(bytes.data.subspan(offset, size));
  });
}

}  // namespace tercel::formats
