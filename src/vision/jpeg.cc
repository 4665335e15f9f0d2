#include <array>
#include <csetjmp>
#include <cstdio>

// They need <cstdio>, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "vision/codecs.h"
#include "vision/files.h"

namespace tercel::vision {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
// Encoders write about ten, and each costs a pass over the image however few bytes it has.
constexpr int kMaxScans = 200;

class JpegDecoder {
 public:
  JpegDecoder() {
    state.err = jpeg_std_error(&errors_);
    state.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = judge_message;
    progress_.progress_monitor = count_scans;
    call([&] { jpeg_create_decompress(&state); });
    state.progress = &progress_;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&state); }

  // libjpeg fails by a jump, so `body` must hold nothing that has a destructor.
  template <class Body>
  void call(const Body& body) {
    if (setjmp(landing_) != 0) report();
    body();
  }

  jpeg_decompress_struct state{};

 private:
  static JpegDecoder& of(j_common_ptr common) { return *static_cast<JpegDecoder*>(common->client_data); }
  static void stop(j_common_ptr common) { std::longjmp(of(common).landing_, 1); }

  // libjpeg only warns when it makes up pixels for data that is missing or broken.
  static void judge_message(j_common_ptr common, int level) {
    const int code = common->err->msg_code;
    const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                          code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless) stop(common);
  }

  static void count_scans(j_common_ptr common) {
    if (of(common).state.input_scan_number > kMaxScans) stop(common);
  }

  [[noreturn]] void report() {
    if (state.input_scan_number > kMaxScans) {
      fail(ErrorKind::kLimitExceeded, "the JPEG image has more than ", kMaxScans, " scans");
    }
    if (errors_.msg_code == JWRN_JPEG_EOF) fail(ErrorKind::kInvalidInput, "the JPEG image is cut short");
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&state), message.data());
    fail(ErrorKind::kInvalidInput, "the JPEG image can't be read: ", message.data());
  }

  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf landing_{};
};

std::vector<uint8_t> exif_of(const jpeg_decompress_struct& state) {
  constexpr std::string_view kHeader("Exif\0\0", 6);
  for (jpeg_saved_marker_ptr marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const std::span data(marker->data, marker->data_length);
    if (as_text(std::as_bytes(data)).starts_with(kHeader)) return {data.begin() + kHeader.size(), data.end()};
  }
  return {};
}

// Adobe's programs store the light that each ink lets through, and others the ink.
void inks_to_rgb(std::span<const uint8_t> inks, bool stores_light, uint8_t* rgb) {
  const auto light = [&](size_t i) { return stores_light ? inks[i] : 255 - inks[i]; };
  for (size_t pixel = 0; pixel < inks.size(); pixel += 4) {
    for (size_t c = 0; c < 3; ++c) *rgb++ = (light(pixel + c) * light(pixel + 3) + 127) / 255;
  }
}

}  // namespace

Image decode_jpeg(std::span<const std::byte> file, int64_t max_pixels) {
  JpegDecoder decoder;
  jpeg_decompress_struct& state = decoder.state;
  decoder.call([&] {
    jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_save_markers(&state, kExifMarker, 0xFFFF);
    jpeg_read_header(&state, TRUE);
  });
  const Size size{state.image_width, state.image_height};
  check_size(size, max_pixels);
  const bool has_inks = state.jpeg_color_space == JCS_CMYK || state.jpeg_color_space == JCS_YCCK;
  state.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;

  Image image(size);
  std::vector<uint8_t> inks(has_inks ? 4 * size.width : 0);
  decoder.call([&] {
    jpeg_start_decompress(&state);
    for (int64_t y = 0; y < size.height; ++y) {
      JSAMPROW row = has_inks ? inks.data() : image.at(0, y);
      jpeg_read_scanlines(&state, &row, 1);
      inks_to_rgb(inks, state.saw_Adobe_marker != FALSE, image.at(0, y));
    }
  });
  return upright(std::move(image), exif_of(state));
}

}  // namespace tercel::vision
