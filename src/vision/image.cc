#include "vision/image.h"

#include "vision/codecs.h"
#include "vision/files.h"

namespace tercel::vision {
namespace {

bool is_jpeg(std::span<const std::byte> file) { return as_text(file).starts_with("\xFF\xD8"); }
bool is_png(std::span<const std::byte> file) { return as_text(file).starts_with("\x89PNG"); }

}  // namespace

void check_size(Size size, int64_t max_pixels) {
  if (size.width < 1 || size.height < 1) {
    fail(ErrorKind::kInvalidInput, "an image can't have ", size.width, "x", size.height, " pixels");
  }
  if (size.width > max_pixels / size.height) {
    fail(ErrorKind::kLimitExceeded, size.width, "x", size.height, " is over the pixel limit of ", max_pixels);
  }
}

bool is_image(std::span<const std::byte> file) { return is_jpeg(file) || is_png(file); }

Image decode_image(std::span<const std::byte> file, int64_t max_pixels) {
  constexpr size_t kBytesShown = 16;
  if (is_jpeg(file)) return decode_jpeg(file, max_pixels);
  if (is_png(file)) return decode_png(file, max_pixels);
  if (file.empty()) fail(ErrorKind::kInvalidInput, "the file is empty");
  fail(ErrorKind::kInvalidInput, "expected a JPEG or PNG image, but the file starts with ",
       in_quotes(as_text(file).substr(0, kBytesShown)));
}

Image load_image(const std::string& path, int64_t max_pixels) {
  return parse_file(path, [&](std::span<const std::byte> file) { return decode_image(file, max_pixels); });
}

}  // namespace tercel::vision
