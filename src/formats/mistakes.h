// What people take for a model, and isn't one.
#pragma once

#include <filesystem>
#include <string_view>

namespace tercel::formats {

// Both say what it is and what to do about it, or nothing if they can't tell.
std::string_view explain_file(std::string_view contents);
std::string_view explain_folder(const std::filesystem::path& folder);

}  // namespace tercel::formats
