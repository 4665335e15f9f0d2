#pragma once

#include <filesystem>
#include <span>
#include <string_view>

namespace tercel::files {

// Writes the file whole or not at all: if this throws, or the process is killed, what was at `path` is still there.
// A link is followed. A pipe or a device can't be replaced, and is written to directly.
void write_file(const std::filesystem::path& path, std::string_view contents);

// For work that takes long: throws now if `write_file` is bound to fail, or would destroy one of the `inputs`.
void check_writable(const std::filesystem::path& path, std::span<const std::filesystem::path> inputs);

}  // namespace tercel::files
