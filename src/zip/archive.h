// ZIP archives in memory, for the command line and the vision front ends. The inference library has none of this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

struct zip;

namespace tercel::zip {

class Reader {
 public:
  // The bytes must outlive the reader. The archive may follow other data.
  explicit Reader(std::span<const std::byte> bytes);

  size_t size() const;
  std::string name(size_t index) const;

  // All that a reader unpacks keeps to the limit for that, or else to the size of the archive itself.
  std::vector<std::byte> unpack(size_t index, size_t max_bytes = SIZE_MAX);
  std::vector<std::byte> unpack(const std::string& name, size_t max_bytes);

 private:
  std::shared_ptr<::zip> archive_;
  size_t packed_bytes_;
  size_t unpacked_bytes_ = 0;
};

struct Member {
  std::string name;
  std::string contents;
};

// Uncompressed, and the same bytes whenever it is made.
std::string pack(const std::vector<Member>& members);

}  // namespace tercel::zip
