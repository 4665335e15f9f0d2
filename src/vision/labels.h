#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace tercel::vision {

// The lines of a text in UTF-8 or, with a byte order mark, UTF-16; trimmed, and without blank ones at the end.
std::vector<std::string> label_lines(std::span<const std::byte> file);

struct Classes {
  int64_t count = 0;
  bool may_start_with_background = false;
};

// A name for each class.
class Labels {
 public:
  // Classes go by their numbers.
  Labels() = default;

  // Lines are names, or all have the form `7 name`. Whether they or the model have an extra first entry for the
  // background follows from their count. Throws if that doesn't fit.
  Labels(const std::vector<std::string>& lines, Classes classes);

  // Safe to print.
  std::string operator[](int64_t class_index) const;

  // What was done to make the count fit; empty if nothing.
  std::string adjustment() const;

 private:
  std::map<int64_t, std::string> names_;
  int64_t offset_ = 0;  // From a class to its entry.
};

}  // namespace tercel::vision
