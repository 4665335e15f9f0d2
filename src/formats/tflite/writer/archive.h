// The ZIP archive of labels that may follow a model.
#pragma once

#include <string>
#include <string_view>

namespace tercel::formats::tflite {

// Where the archive at the end of a file starts, or the file's size if it has none.
size_t archive_start(std::string_view file);

// Appends the archive of `file` to another, with the offsets that it then has.
void append_archive(std::string_view file, std::string& target);

}  // namespace tercel::formats::tflite
