#include "formats/tflite/writer/archive.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

namespace tercel::formats::tflite {
namespace {

constexpr std::string_view kEndMark = "PK\5\6";
constexpr std::string_view kEntryMark = "PK\1\2";
// Places in the end record, and in an entry of the directory.
enum : uint8_t { kDirectorySize = 12, kDirectoryOffset = 16, kCommentLength = 20, kEndSize = 22 };
enum : uint8_t { kNameLength = 28, kExtraLength = 30, kEntryCommentLength = 32, kMemberOffset = 42, kEntrySize = 46 };

template <class T>
int64_t number_at(std::string_view bytes, size_t place) {
  T number = 0;
  std::memcpy(&number, &bytes[place], sizeof(T));
  return number;
}

struct Archive {
  int64_t start;
  int64_t first_offset;  // What the archive calls `start`. Some count from the file's start, and some from their own.
  std::vector<size_t> offset_fields;
};

std::optional<Archive> find_archive(std::string_view file) {
  const size_t end = file.rfind(kEndMark);
  if (end == std::string_view::npos || file.size() - end < kEndSize) return std::nullopt;
  if (end + kEndSize + number_at<uint16_t>(file, end + kCommentLength) != file.size()) return std::nullopt;
  const int64_t directory = static_cast<int64_t>(end) - number_at<uint32_t>(file, end + kDirectorySize);
  if (directory < 0) return std::nullopt;

  const int64_t directory_offset = number_at<uint32_t>(file, end + kDirectoryOffset);
  Archive archive{0, directory_offset, {end + kDirectoryOffset}};
  for (size_t entry = directory; entry != end;) {
    if (entry + kEntrySize > end || !file.substr(entry).starts_with(kEntryMark)) return std::nullopt;
    archive.offset_fields.push_back(entry + kMemberOffset);
    archive.first_offset = std::min(archive.first_offset, number_at<uint32_t>(file, entry + kMemberOffset));
    entry += kEntrySize + number_at<uint16_t>(file, entry + kNameLength) +
             number_at<uint16_t>(file, entry + kExtraLength) + number_at<uint16_t>(file, entry + kEntryCommentLength);
  }
  archive.start = directory - (directory_offset - archive.first_offset);
  return archive.start >= 0 && archive.offset_fields.size() > 1 ? std::optional(archive) : std::nullopt;
}

}  // namespace

size_t archive_start(std::string_view file) {
  const std::optional<Archive> archive = find_archive(file);
  return archive ? archive->start : file.size();
}

void append_archive(std::string_view file, std::string& target) {
  const std::optional<Archive> archive = find_archive(file);
  if (!archive) return;
  const size_t start = target.size();
  target += file.substr(archive->start);
  for (const size_t field : archive->offset_fields) {
    const auto offset = static_cast<uint32_t>(number_at<uint32_t>(file, field) - archive->first_offset + start);
    std::memcpy(&target[start + field - archive->start], &offset, sizeof(offset));
  }
}

}  // namespace tercel::formats::tflite
