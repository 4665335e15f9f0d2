#include "formats/onnx/storage.h"

#include <charconv>

#include "base/check.h"

namespace tercel::formats::onnx {
namespace {

int64_t byte_count(std::string_view digits, std::string_view what) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(std::to_address(digits.begin()), std::to_address(digits.end()), count);
  require(error == std::errc() && end == std::to_address(digits.end()) && count >= 0, "expected a number of bytes as ",
          what, ", got ", in_quotes(digits));
  return count;
}

}  // namespace

Bytes Storage::external(const proto::ExternalData& place, int64_t size) {
  const int64_t offset = in_context("its file " + in_quotes(place.location), [&] {
    const int64_t length = place.length.empty() ? size : byte_count(place.length, "the length");
    require(length == size, "the elements take ", size, " bytes, but the length is ", length);
    return place.offset.empty() ? 0 : byte_count(place.offset, "the offset");
  });
  return external_.read(place.location, offset, size);
}

}  // namespace tercel::formats::onnx
