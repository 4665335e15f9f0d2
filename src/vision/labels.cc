#include "vision/labels.h"

#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <utility>

#include "vision/files.h"

namespace tercel::vision {
namespace {

using Names = std::map<int64_t, std::string>;

std::string to_utf8(std::string_view file) {
  const bool is_utf16 = file.starts_with("\xFF\xFE") || file.starts_with("\xFE\xFF");
  if (file.starts_with("\xEF\xBB\xBF")) file.remove_prefix(3);
  iconv_t converter = iconv_open("UTF-8", is_utf16 ? "UTF-16" : "UTF-8");
  if (reinterpret_cast<intptr_t>(converter) == -1) unsupported("this system can't convert the file's text");
  std::string result(2 * file.size(), '\0');
  char* source = const_cast<char*>(file.data());
  char* target = result.data();
  size_t unread = file.size();
  size_t room = result.size();
  iconv(converter, &source, &unread, &target, &room);
  iconv_close(converter);
  result.resize(result.size() - room);
  if (const size_t zero = result.find('\0'); unread > 0 || zero != std::string::npos) {
    fail(ErrorKind::kInvalidInput, "line ", 1 + std::ranges::count(result.substr(0, zero), '\n'),
         " is not text in UTF-8 or UTF-16; save the labels as UTF-8");
  }
  return result;
}

std::string_view trimmed(std::string_view line) {
  constexpr std::string_view kBlanks = " \t";
  line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
  return line.substr(0, line.find_last_not_of(kBlanks) + 1);
}

// Spreadsheets put quotes around a name that has a comma.
std::string_view unquoted(std::string_view name) {
  const bool quoted = name.size() >= 2 && name.front() == '"' && name.back() == '"';
  return quoted ? name.substr(1, name.size() - 2) : name;
}

// Also as spreadsheets and lists write one: "7.0", "7."
std::optional<int64_t> whole_number(std::string_view word) {
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const bool is_whole = number >= 0 && number <= INT32_MAX && number == std::floor(number);
  if (error != std::errc() || end != word.data() + word.size() || !is_whole) return std::nullopt;
  return static_cast<int64_t>(number);
}

// Empty unless each line starts with a number of its own, and those start at 0 or 1. Before a 0 may come a heading.
Names by_number(const std::vector<std::string>& lines) {
  constexpr std::string_view kSeparators = " \t,;:";
  Names names;
  bool has_heading = false;
  for (std::string_view line : lines) {
    line = line.substr(0, line.find_last_not_of(kSeparators) + 1);
    if (line.empty()) continue;
    const size_t number_end = line.find_first_of(kSeparators);
    const std::optional<int64_t> number = whole_number(unquoted(line.substr(0, number_end)));
    if (!number && names.empty() && !std::exchange(has_heading, true)) continue;
    if (!number || number_end == std::string_view::npos) return {};
    if (!names.emplace(*number, unquoted(line.substr(line.find_first_not_of(kSeparators, number_end)))).second)
      return {};
  }
  return !names.empty() && names.begin()->first <= (has_heading ? 0 : 1) ? names : Names();
}

Names by_position(const std::vector<std::string>& lines, bool count_blank_lines) {
  Names names;
  for (const std::string& line : lines) {
    if (count_blank_lines || !line.empty()) names.emplace(names.size(), unquoted(line));
  }
  return names;
}

int64_t extent_of(const Names& names) { return names.empty() ? 0 : names.rbegin()->first + 1; }

// From a class to its entry, if the count fits.
std::optional<int64_t> offset_of(const Names& names, Classes classes) {
  if (names.empty()) return std::nullopt;
  const int64_t surplus = extent_of(names) - classes.count;
  if (surplus == 0 || surplus == 1) return surplus;
  const bool has_gaps = std::ssize(names) < extent_of(names) - names.begin()->first;
  if (surplus < 0 && has_gaps) return 0;  // Such a list names only the classes in use.
  if (surplus == -1 && classes.may_start_with_background) return surplus;
  return std::nullopt;
}

}  // namespace

std::vector<std::string> label_lines(std::span<const std::byte> file) {
  const std::string contents = to_utf8(as_text(file));
  std::vector<std::string> lines;
  for (std::string_view rest = contents; !rest.empty();) {
    const size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    lines.emplace_back(trimmed(rest.substr(0, end)));
    rest.remove_prefix(end);
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(rest.size(), 1));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

Labels::Labels(const std::vector<std::string>& lines, Classes classes) {
  const Names numbered = by_number(lines);
  const Names plain = by_position(lines, false);
  const auto adopt = [&](const Names& names, bool exactly) {
    const std::optional<int64_t> offset = offset_of(names, classes);
    if (!offset || (exactly && *offset != 0)) return false;
    names_ = names;
    offset_ = *offset;
    return true;
  };
  // A blank line may hold the place of a class that has no name.
  const Names spaced = by_position(lines, true);
  if (adopt(numbered, false) || adopt(plain, true) || adopt(spaced, true) || adopt(plain, false)) return;
  if (adopt(spaced, false)) return;
  fail(ErrorKind::kInvalidInput, "expected labels for the model's ", classes.count, " classes, got ", plain.size());
}

std::string Labels::operator[](int64_t class_index) const {
  if (class_index + offset_ == -1) return "background";
  const auto entry = names_.find(class_index + offset_);
  return entry == names_.end() || entry->second.empty() ? to_text(class_index) : printable(entry->second);
}

std::string Labels::adjustment() const {
  if (offset_ < 0) return "class 0 has none, and is taken as the background";
  if (offset_ == 0) return "";
  return names_.contains(0) ? text("the first, ", in_quotes(names_.at(0)), ", is left out") : "they count from 1";
}

}  // namespace tercel::vision
