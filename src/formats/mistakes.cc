#include "formats/mistakes.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <string>

namespace tercel::formats {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::string_view kSavedModel =
    "this is a TensorFlow SavedModel; export it with tf.lite.TFLiteConverter.from_saved_model";
constexpr std::string_view kKeras = "this is a Keras file; export it with model.export(PATH, format='litert')";
constexpr std::string_view kPyTorch = "this is a PyTorch file; export it with torch.onnx.export";
constexpr std::string_view kPacked = "this is a compressed file or an archive; unpack it first";
// Archives name their first members at the start, and all at the end.
constexpr size_t kSearchedBytes = 1 << 12;

struct Magic {
  size_t offset;
  std::string_view bytes;
  std::string_view explanation;
};

constexpr Magic kMagics[] = {
    {0, "version https://git-lfs", "this is a Git LFS pointer, not the model; fetch that with git lfs pull"},
    {0, "/annex/objects/", "this is a git-annex pointer, not the model; fetch that with git annex get"},
    {0, "\x89HDF\r\n", kKeras},
    {0, "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46", kPyTorch},
    {0, "GGUF", "this is a GGUF file, which has weights but no graph"},
    {4, "\0\0\0\0{\""sv, "this is a safetensors file, which has weights but no graph"},
    {0, "\x93NUMPY", "this is a NumPy array, not a model"},
    {0, "\x89PNG", "this is an image, not a model"},
    {0, "\xff\xd8\xff", "this is an image, not a model"},
    {0, "\x1f\x8b", kPacked},
    {0, "BZh", kPacked},
    {0,
     "\xfd"
     "7zXZ",
     kPacked},
    {0, "\x28\xb5\x2f\xfd", kPacked},
    {0, "7z\xbc\xaf", kPacked},
    {0, "Rar!", kPacked},
    {257, "ustar", kPacked},
};

std::string_view explain_zip(std::string_view contents) {
  const auto names = [&](std::string_view member) {
    const std::string_view end = contents.substr(contents.size() - std::min(contents.size(), kSearchedBytes));
    return contents.substr(0, kSearchedBytes).find(member) != std::string_view::npos ||
           end.find(member) != std::string_view::npos;
  };
  if (names("/data.pkl") || names("/archive_format")) return kPyTorch;
  if (names("model.weights.h5")) return kKeras;
  return "this is a ZIP archive; unpack it first";
}

bool is_web_page(std::string_view contents) {
  std::string start(contents.substr(0, kSearchedBytes));
  std::ranges::transform(start, start.begin(), [](unsigned char c) { return std::tolower(c); });
  const size_t first = start.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (first == std::string::npos || start[first] != '<') return false;
  return std::ranges::any_of(std::initializer_list{"<!doctype html"sv, "<html"sv, "<?xml"sv},
                             [&](std::string_view tag) { return start.find(tag) != std::string::npos; });
}

// Its schema version 1, and then a MetaGraphDef that starts with its info. An ONNX model has a name in that place.
bool is_saved_model(std::string_view contents) {
  if (!contents.starts_with("\x08\x01\x12")) return false;
  size_t length_end = 3;
  while (length_end < contents.size() && (contents[length_end] & 0x80) != 0) ++length_end;
  return length_end + 1 < contents.size() && contents[length_end + 1] == '\x0a';
}

}  // namespace

std::string_view explain_file(std::string_view contents) {
  for (const Magic& magic : kMagics) {
    if (contents.size() > magic.offset && contents.substr(magic.offset).starts_with(magic.bytes))
      return magic.explanation;
  }
  if (contents.starts_with("PK\3\4")) return explain_zip(contents);
  if (is_web_page(contents)) return "this is a web page, not the model; download the file that it links to";
  if (is_saved_model(contents)) return kSavedModel;
  if (contents.size() > 1 && contents[0] == '\x80' && contents[1] >= 2 && contents[1] <= 5) {
    return "this is a Python pickle; export the model as ONNX or TFLite";
  }
  if (!contents.empty() && contents.substr(0, kSearchedBytes).find_first_not_of('\0') == std::string_view::npos) {
    return "the file starts with nothing but zeros, as an unfinished download may";
  }
  return {};
}

std::string_view explain_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  return exists(folder / "saved_model.pb", ignored) ? kSavedModel : std::string_view();
}

}  // namespace tercel::formats
