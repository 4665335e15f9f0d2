#include "base/bytes.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <vector>

#include "base/buffer.h"
#include "base/check.h"
#include "base/mapping.h"

namespace tercel {
namespace {

[[noreturn]] void fail_with_errno(std::string_view action) {
  invalid("can't ", action, " the file: ", std::generic_category().message(errno));
}

class Descriptor {
 public:
  explicit Descriptor(const std::string& path) : number_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (number_ < 0) fail_with_errno("open");
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(number_); }

  int number() const { return number_; }

 private:
  int number_;
};

Bytes read_to_end(const Descriptor& file) {
  std::vector<std::byte> contents;
  std::array<std::byte, 1 << 16> chunk{};
  while (const ssize_t count = read(file.number(), chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) fail_with_errno("read");
    if (count > 0) contents.insert(contents.end(), chunk.begin(), chunk.begin() + count);
  }
  return Bytes::copy_of(contents);
}

}  // namespace

Bytes Bytes::copy_of(std::span<const std::byte> bytes) {
  const auto buffer = std::make_shared<Buffer>(bytes.size());
  std::copy(bytes.begin(), bytes.end(), buffer->data());
  return {{buffer->data(), bytes.size()}, buffer};
}

Bytes Bytes::of_file(const std::string& path) {
  const Descriptor file(path);
  struct stat status {};
  if (fstat(file.number(), &status) != 0) fail_with_errno("examine");
  if (S_ISFIFO(status.st_mode)) return read_to_end(file);
  require(!S_ISDIR(status.st_mode), "this is a folder, not a file");
  require(S_ISREG(status.st_mode), "this is not a regular file");

  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  Bytes mapped = map_file(file.number(), size);
  if (!mapped.owner) fail_with_errno("map");
  return mapped;
}

}  // namespace tercel
