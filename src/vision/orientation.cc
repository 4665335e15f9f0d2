#include <algorithm>

#include "vision/codecs.h"

namespace tercel::vision {
namespace {

constexpr uint32_t kUpright = 1;

// The orientation tag in the first directory.
uint32_t orientation_of(std::span<const uint8_t> exif) {
  constexpr uint32_t kOrientationTag = 0x112;
  constexpr size_t kEntrySize = 12;
  const bool little_endian = !exif.empty() && exif[0] == 'I';
  const auto number = [&](size_t offset, size_t bytes) {
    uint32_t value = 0;
    if (offset + bytes > exif.size()) return value;
    for (size_t i = 0; i < bytes; ++i) value = value << 8 | exif[offset + (little_endian ? bytes - 1 - i : i)];
    return value;
  };
  const size_t directory = number(4, 4);
  for (size_t i = 0; i < number(directory, 2); ++i) {
    const size_t entry = directory + 2 + i * kEntrySize;
    if (number(entry, 2) == kOrientationTag) return number(entry + 8, 2);
  }
  return kUpright;
}

}  // namespace

Image upright(Image image, std::span<const uint8_t> exif) {
  const uint32_t orientation = orientation_of(exif);
  if (orientation <= kUpright || orientation > 8) return image;
  const bool transposed = orientation >= 5;
  // Both are of the stored image.
  const bool mirror_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool mirror_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image result(transposed ? Size{image.height(), image.width()} : image.size());
  for (int64_t y = 0; y < image.height(); ++y) {
    for (int64_t x = 0; x < image.width(); ++x) {
      std::copy_n(image.at(mirror_x ? image.width() - 1 - x : x, mirror_y ? image.height() - 1 - y : y),
                  Image::kChannels, transposed ? result.at(y, x) : result.at(x, y));
    }
  }
  return result;
}

}  // namespace tercel::vision
