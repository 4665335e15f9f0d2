#include "zip/archive.h"

#include <zip.h>

#include <tuple>

#include "base/limits.h"

namespace tercel::zip {
namespace {

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using OpenMember = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

Source memory_source(const void* data, size_t size) {
  Source source(zip_source_buffer_create(data, size, 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) fail(ErrorKind::kInvalidInput, "the archive is corrupt or cut short: ", cause);
  zip_source_keep(source.get());  // The archive has taken over one reference, and `source` still has its own.
  return archive;
}

template <class Pointer>
void check_call(bool succeeded, const Pointer& archive) {
  if (!succeeded) fail(ErrorKind::kInvalidInput, zip_strerror(archive.get()));
}

// `contents` must stay valid until the archive is closed.
void add_member(const Archive& archive, const std::string& name, std::string_view contents) {
  const Source source = memory_source(contents.data(), contents.size());
  const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source.get(), ZIP_FL_ENC_UTF_8);
  check_call(index >= 0, archive);
  zip_source_keep(source.get());
  check_call(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0, archive);
  constexpr time_t kFixedDate = 946'728'000;  // 2000-01-01
  check_call(zip_file_set_mtime(archive.get(), index, kFixedDate, 0) == 0, archive);
}

std::string contents_of(const Source& source) {
  zip_stat_t status;
  if (zip_source_stat(source.get(), &status) == 0 && zip_source_open(source.get()) == 0) {
    std::string bytes(status.size, '\0');
    if (zip_source_read(source.get(), bytes.data(), bytes.size()) == std::ssize(bytes)) return bytes;
  }
  fail(ErrorKind::kLimitExceeded, "can't make the archive: ", zip_error_strerror(zip_source_error(source.get())));
}

}  // namespace

Reader::Reader(std::span<const std::byte> bytes)
    : archive_(open_archive(memory_source(bytes.data(), bytes.size()), ZIP_RDONLY)), packed_bytes_(bytes.size()) {}

size_t Reader::size() const { return zip_get_num_entries(archive_.get(), 0); }

std::string Reader::name(size_t index) const {
  const char* const name = zip_get_name(archive_.get(), index, 0);
  check_call(name != nullptr, archive_);
  return name;
}

// Memory grows with the bytes that really come, not with the size that the archive claims.
std::vector<std::byte> Reader::unpack(size_t index, size_t max_bytes) {
  const auto check_total = [&](zip_uint64_t more) {
    const uint64_t total = unpacked_bytes_ + std::min<zip_uint64_t>(more, INT64_MAX / 2);
    if (total > packed_bytes_)
      check_limit(Limit::kUnpackedBytes, total, "the archive unpacks to ", total, " bytes or more");
  };
  if (zip_stat_t claimed; zip_stat_index(archive_.get(), index, 0, &claimed) == 0) check_total(claimed.size);
  const OpenMember member(zip_fopen_index(archive_.get(), index, 0), zip_fclose);
  check_call(member != nullptr, archive_);
  constexpr size_t kChunk = 1 << 16;
  std::vector<std::byte> bytes;
  for (zip_int64_t count = 1; count > 0;) {
    const size_t filled = bytes.size();
    if (filled > max_bytes) fail(ErrorKind::kLimitExceeded, "it unpacks to more than ", max_bytes, " bytes");
    bytes.resize(filled + kChunk);
    count = zip_fread(member.get(), bytes.data() + filled, kChunk);
    if (count < 0) fail(ErrorKind::kInvalidInput, "the data is corrupt: ", zip_file_strerror(member.get()));
    bytes.resize(filled + count);
    check_total(bytes.size());
  }
  unpacked_bytes_ += bytes.size();
  return bytes;
}

std::vector<std::byte> Reader::unpack(const std::string& name, size_t max_bytes) {
  const zip_int64_t index = zip_name_locate(archive_.get(), name.c_str(), 0);
  check_call(index >= 0, archive_);
  return unpack(index, max_bytes);
}

std::string pack(const std::vector<Member>& members) {
  // libzip writes nothing at all for no members. An empty archive is its end record alone.
  if (members.empty()) return "PK\5\6" + std::string(18, '\0');

  const Source target = memory_source(nullptr, 0);
  Archive archive = open_archive(target, ZIP_TRUNCATE);
  for (const Member& member : members) add_member(archive, member.name, member.contents);
  check_call(zip_close(archive.get()) == 0, archive);
  std::ignore = archive.release();  // Closing has freed it.
  return contents_of(target);
}

}  // namespace tercel::zip
