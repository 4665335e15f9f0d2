#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace tercel {

// Read-only bytes, and what keeps them valid.
struct Bytes {
  std::span<const std::byte> data;
  std::shared_ptr<const void> owner;

  // A copy, aligned to a cache line.
  static Bytes copy_of(std::span<const std::byte> bytes);

  // A file's contents: mapped, or read if it is a pipe. An error's message gives the cause but not the path.
  static Bytes of_file(const std::string& path);

  std::string_view text() const { return {reinterpret_cast<const char*>(data.data()), data.size()}; }

  // A part of these bytes, with the same owner.
  Bytes part(std::span<const std::byte> bytes) const { return {bytes, owner}; }
};

}  // namespace tercel
