#include "files/output_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>
#include <system_error>

#include "base/check.h"

namespace tercel::files {
namespace {

namespace fs = std::filesystem;

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

void check_call(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

File open_file(const fs::path& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode), std::fclose);
  check_call(file != nullptr);
  return file;
}

void write_all(const File& file, std::string_view contents) {
  check_call(std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size());
  check_call(std::fflush(file.get()) == 0);
}

fs::path temporary_beside(const fs::path& path) {
  return path.parent_path() / text(".tercel-", std::random_device()(), ".part");
}

[[noreturn]] void refuse(const fs::path& path, const std::system_error& error) {
  fail(ErrorKind::kInvalidInput, printable(path.string()), ": can't write the file: ", error.code().message());
}

void replace_file(const fs::path& path, const fs::file_status& old, std::string_view contents) {
  const fs::path temporary = temporary_beside(path);
  const File file = open_file(temporary, "wbx");
  try {
    if (fs::exists(old)) fs::permissions(temporary, old.permissions());
    write_all(file, contents);
    check_call(fsync(fileno(file.get())) == 0);
    fs::rename(temporary, path);
  } catch (...) {
    std::remove(temporary.c_str());
    throw;
  }
}

}  // namespace

void write_file(const fs::path& path, std::string_view contents) {
  try {
    const fs::file_status old = fs::status(path);
    if (fs::exists(old) && !fs::is_regular_file(old)) {
      write_all(open_file(path, "wb"), contents);
    } else {
      replace_file(fs::weakly_canonical(path), old, contents);
    }
  } catch (const std::system_error& error) {
    refuse(path, error);
  }
}

void check_writable(const fs::path& path, std::span<const fs::path> inputs) {
  const std::string name = printable(path.string());
  std::error_code ignored;
  for (const fs::path& input : inputs) {
    if (fs::equivalent(path, input, ignored)) {
      fail(ErrorKind::kInvalidInput, name, ": this is also an input, which writing it would destroy");
    }
  }
  if (path.has_parent_path() && !fs::is_directory(path.parent_path(), ignored)) {
    fail(ErrorKind::kInvalidInput, name, ": there is no folder ", in_quotes(path.parent_path().string()));
  }
  try {
    const fs::file_status old = fs::status(path);
    if (fs::is_directory(old)) throw std::system_error(EISDIR, std::generic_category());
    if (fs::exists(old) && !fs::is_regular_file(old)) return;
    const fs::path temporary = temporary_beside(fs::weakly_canonical(path));
    open_file(temporary, "wbx");
    fs::remove(temporary);
  } catch (const std::system_error& error) {
    refuse(path, error);
  }
}

}  // namespace tercel::files
