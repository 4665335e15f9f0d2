#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstring>

#include "base/check.h"
#include "vision/codecs.h"

namespace tercel::vision {
namespace {

// libpng's simplified reader would take 16-bit samples as linear light, and so brighten them.
class PngDecoder {
 public:
  explicit PngDecoder(std::span<const std::byte> file)
      : rest_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, stop, [](png_structp, png_const_charp) {})),
        info_(png_create_info_struct(png_)) {
    png_set_read_fn(png_, this, read);
  }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  // libpng fails by a jump, so `body` must hold nothing that has a destructor.
  template <class Body>
  void call(const Body& body) {
    if (info_ == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_)) != 0) {
      if (cut_short_) fail(ErrorKind::kInvalidInput, "the PNG image is cut short");
      fail(ErrorKind::kInvalidInput, "the PNG image can't be read: ", printable(message_.data()));
    }
    body(png_, info_);
  }

 private:
  static void stop(png_structp png, png_const_charp message) {
    auto& kept = static_cast<PngDecoder*>(png_get_error_ptr(png))->message_;
    std::snprintf(kept.data(), kept.size(), "%s", message);
    png_longjmp(png, 1);
  }

  static void read(png_structp png, png_bytep target, size_t count) {
    PngDecoder& self = *static_cast<PngDecoder*>(png_get_io_ptr(png));
    self.cut_short_ = count > self.rest_.size();
    if (self.cut_short_) png_longjmp(png, 1);
    std::memcpy(target, self.rest_.data(), count);
    self.rest_ = self.rest_.subspan(count);
  }

  std::span<const std::byte> rest_;
  bool cut_short_ = false;
  std::array<char, 200> message_{};
  png_structp png_;
  png_infop info_;
};

void put_on_white(std::span<const uint8_t> rgba, uint8_t* rgb) {
  for (size_t pixel = 0; pixel < rgba.size(); pixel += 4) {
    const int alpha = rgba[pixel + 3];
    for (size_t c = 0; c < 3; ++c) *rgb++ = (rgba[pixel + c] * alpha + 255 * (255 - alpha) + 127) / 255;
  }
}

}  // namespace

Image decode_png(std::span<const std::byte> file, int64_t max_pixels) {
  PngDecoder decoder(file);
  Size size;
  decoder.call([&](png_structp png, png_infop info) {
    png_read_info(png, info);
    size = {png_get_image_width(png, info), png_get_image_height(png, info)};
  });
  check_size(size, max_pixels);

  int passes = 0;
  bool has_alpha = false;
  decoder.call([&](png_structp png, png_infop info) {
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    has_alpha = png_get_channels(png, info) == 4;
  });

  Image image(size);
  std::vector<uint8_t> rgba(has_alpha ? 4 * size.width * size.height : 0);
  png_bytep exif = nullptr;
  png_uint_32 exif_size = 0;
  decoder.call([&](png_structp png, png_infop info) {
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < size.height; ++y) {
        png_read_row(png, has_alpha ? &rgba[4 * size.width * y] : image.at(0, y), nullptr);
      }
    }
    png_read_end(png, info);
    png_get_eXIf_1(png, info, &exif_size, &exif);
  });
  put_on_white(rgba, image.at(0, 0));
  return upright(std::move(image), {exif, exif_size});
}

std::string encode_png(const Image& image) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width()),
                .height = static_cast<png_uint_32>(image.height()),
                .format = PNG_FORMAT_RGB};
  std::string file(PNG_IMAGE_PNG_SIZE_MAX(png), '\0');
  png_alloc_size_t size = file.size();
  if (png_image_write_to_memory(&png, file.data(), &size, 0, image.at(0, 0), 0, nullptr) == 0) {
    fail(ErrorKind::kLimitExceeded, "can't make the PNG image: ", png.message);
  }
  file.resize(size);
  return file;
}

}  // namespace tercel::vision
