// The parts of `decode_image`.
#pragma once

#include "vision/image.h"

namespace tercel::vision {

Image decode_jpeg(std::span<const std::byte> file, int64_t max_pixels);
Image decode_png(std::span<const std::byte> file, int64_t max_pixels);

// Turns and mirrors the image as its EXIF data, from the TIFF header on, asks. Like viewers, it ignores broken data.
Image upright(Image image, std::span<const uint8_t> exif);

}  // namespace tercel::vision
