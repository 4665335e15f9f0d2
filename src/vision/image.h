#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tercel/images.h"

namespace tercel::vision {

using Size = ImageOptions::Size;

// Rows of 8-bit red, green and blue.
class Image {
 public:
  static constexpr int64_t kChannels = 3;

  // A black one.
  explicit Image(Size size) : size_(size), pixels_(size.width * size.height * kChannels) {}

  Size size() const { return size_; }
  int64_t width() const { return size_.width; }
  int64_t height() const { return size_.height; }
  uint8_t* at(int64_t x, int64_t y) { return pixels_.data() + (y * width() + x) * kChannels; }
  const uint8_t* at(int64_t x, int64_t y) const { return pixels_.data() + (y * width() + x) * kChannels; }

 private:
  Size size_;
  std::vector<uint8_t> pixels_;
};

// Throws unless there are between 1 and `max_pixels` pixels.
void check_size(Size size, int64_t max_pixels);

bool is_image(std::span<const std::byte> file);

// A JPEG or PNG file as a viewer shows it: upright, and on white where it is transparent.
Image decode_image(std::span<const std::byte> file, int64_t max_pixels);

// The same from a path, which its errors name.
Image load_image(const std::string& path, int64_t max_pixels);

std::string encode_png(const Image& image);

}  // namespace tercel::vision
