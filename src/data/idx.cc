// The files that MNIST and its relatives come in, such as train-images-idx3-ubyte.gz.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/limits.h"
#include "base/shape.h"
#include "data/sources.h"

namespace tercel::data {
namespace {

namespace fs = std::filesystem;

// Reads a file that may be compressed.
class Stream {
 public:
  explicit Stream(const fs::path& path) : file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) refuse("can't open it: ", std::generic_category().message(errno));
  }

  // It grows with what is really there, whatever a header claims.
  std::vector<uint8_t> take(size_t count, std::string_view what) {
    constexpr size_t kStep = size_t{1} << 20;
    std::vector<uint8_t> bytes;
    while (bytes.size() < count) {
      const size_t done = bytes.size();
      bytes.resize(std::min(count, done + kStep));
      const size_t got = done + read(std::span(bytes).subspan(done));
      if (got < bytes.size()) refuse("the file is cut short: expected ", count, " bytes of ", what, ", got ", got);
      if (gzdirect(file_.get()) == 0)
        check_limit(Limit::kUnpackedBytes, std::ssize(bytes), "it unpacks to ", got, " bytes or more");
    }
    return bytes;
  }

  // This is also when the checksum is tested.
  void expect_end() {
    std::array<uint8_t, 1> extra{};
    if (read(extra) != 0) refuse("unexpected bytes follow the array");
  }

 private:
  size_t read(std::span<uint8_t> target) {
    const int count = gzread(file_.get(), target.data(), static_cast<unsigned>(target.size()));
    if (count < 0) refuse("the file is damaged, or can't be read");
    return count;
  }

  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

Tensor read_idx(const fs::path& path) {
  return in_data(printable(path.string()), [&] {
    constexpr uint8_t kUnsignedBytes = 8;
    Stream stream(path);
    const std::vector<uint8_t> magic = stream.take(4, "signature");
    if (magic[0] != 0 || magic[1] != 0 || magic[2] != kUnsignedBytes) refuse("expected an IDX file of unsigned bytes");
    Shape shape;
    for (int axis = 0; axis < magic[3]; ++axis) {
      int64_t size = 0;
      for (const uint8_t byte : stream.take(4, "a size")) size = size << 8 | byte;
      shape.push_back(size);
    }
    const auto elements =
        std::make_shared<std::vector<uint8_t>>(stream.take(element_count(shape), text("uint8", shape)));
    stream.expect_end();
    return elements->empty() ? Tensor(DType::kUInt8, shape)
                             : Tensor::view(DType::kUInt8, shape, elements->data(), elements);
  });
}

// Either of the two may be compressed.
fs::path labels_of(const fs::path& images) {
  std::string name = images.filename().string();
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  name.replace(name.rfind("images"), 6, "labels");
  name.replace(name.rfind("idx3"), 4, "idx1");
  for (const char* extension : {"", ".gz"}) {
    const fs::path path = images.parent_path() / (name + extension);
    if (std::error_code ignored; fs::exists(path, ignored)) return path;
  }
  refuse(printable(images.string()), ": expected its labels beside it, in ", in_quotes(name));
}

void add_split(const fs::path& images, std::string_view suffix, bool labels, std::vector<files::NamedTensor>& arrays) {
  arrays.push_back({text("x", suffix), read_idx(images)});
  if (labels) arrays.push_back({text("y", suffix), read_idx(labels_of(images))});
}

}  // namespace

bool is_idx_images(const fs::path& path) {
  const std::string name = path.filename().string();
  return !name.starts_with('.') && name.find("images") != std::string::npos &&
         (name.ends_with("idx3-ubyte") || name.ends_with("idx3-ubyte.gz"));
}

std::vector<files::NamedTensor> read_idx_images(const fs::path& images, bool labels) {
  std::vector<files::NamedTensor> arrays;
  add_split(images, "", labels, arrays);
  return arrays;
}

std::vector<files::NamedTensor> read_idx_folder(const fs::path& folder, bool labels) {
  std::vector<fs::path> training;
  std::vector<fs::path> test;
  in_data(printable(folder.string()), [&] {
    for (const fs::path& path : fs::directory_iterator(folder)) {
      if (!is_idx_images(path)) continue;
      // The plain file stands for the compressed one that it was unpacked from.
      if (path.extension() == ".gz" && fs::exists(path.parent_path() / path.stem())) continue;
      const std::string name = path.filename().string();
      const bool is_test = name.find("t10k") != std::string::npos || name.find("test") != std::string::npos;
      (is_test ? test : training).push_back(path);
    }
    if (training.empty()) std::swap(training, test);
    if (training.size() > 1 || test.size() > 1) refuse("it has IDX files of several data sets: name one of the files");
  });
  std::vector<files::NamedTensor> arrays;
  if (!training.empty()) add_split(training[0], "_train", labels, arrays);
  if (!test.empty()) add_split(test[0], "_test", labels, arrays);
  return arrays;
}

}  // namespace tercel::data
