#include "formats/onnx/storage.h"

#include <algorithm>
#include <charconv>

#include "base/check.h"

namespace tercel::formats::onnx {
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

int64_t byte_count(std::string_view digits, std::string_view what) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(std::to_address(digits.begin()), std::to_address(digits.end()), count);
  require(error == std::errc() && end == std::to_address(digits.end()) && count >= 0, "expected a number of bytes as ",
          what, ", got ", in_quotes(digits));
  return count;
}

}  // namespace

Bytes Storage::external(const proto::ExternalData& place, int64_t size) {
  if (!folder_) unsupported("external data in a model that is not loaded from a file");
  return in_context("its file " + in_quotes(place.location), [&, &folder = *folder_] {
    const fs::path path = find_within(folder, place.location);
    auto found = mapped_.find(path);
    if (found == mapped_.end()) found = mapped_.emplace(path, Bytes::of_file(path.string())).first;
    const Bytes& bytes = found->second;

    const int64_t offset = place.offset.empty() ? 0 : byte_count(place.offset, "the offset");
    const int64_t length = place.length.empty() ? size : byte_count(place.length, "the length");
    require(length == size, "the elements take ", size, " bytes, but the length is ", length);
    require(size <= std::ssize(bytes.data) - offset, size, " bytes at offset ", offset, " don't lie within its ",
            bytes.data.size());
    return bytes.part(bytes.data.subspan(offset, size));
  });
}

}  // namespace tercel::formats::onnx
