#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/check.h"

namespace tercel::vision {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Calls `parse` on the contents of a file that is not a model. Errors name the file.
template <class Parse>
auto parse_file(const std::string& path, const Parse& parse) {
  try {
    return parse(Bytes::of_file(path).data);
  } catch (const Error& error) {
    fail(error.kind() == ErrorKind::kInvalidModel ? ErrorKind::kInvalidInput : error.kind(), printable(path), ": ",
         error.what());
  }
}

}  // namespace tercel::vision
