#include "files/npz.h"

#include <cstring>

#include "base/check.h"
#include "files/npy.h"
#include "zip/archive.h"

namespace tercel::files {
namespace {

constexpr std::string_view kExtension = ".npy";

}  // namespace

bool is_npz(std::span<const std::byte> bytes) { return bytes.size() >= 2 && std::memcmp(bytes.data(), "PK", 2) == 0; }

std::vector<NamedTensor> read_npz(std::span<const std::byte> bytes) {
  zip::Reader archive(bytes);
  std::vector<NamedTensor> members;
  for (size_t index = 0; index < archive.size(); ++index) {
    std::string name = archive.name(index);
    Tensor tensor = in_context("member " + in_quotes(name), [&] { return read_npy(archive.unpack(index)); });
    if (name.ends_with(kExtension)) name.resize(name.size() - kExtension.size());
    members.push_back({std::move(name), std::move(tensor)});
  }
  return members;
}

std::string npz_bytes(const std::vector<NamedTensor>& members) {
  std::vector<zip::Member> arrays;
  for (const NamedTensor& member : members) {
    arrays.push_back({text(printable(member.name), kExtension), npy_bytes(member.tensor)});
  }
  return zip::pack(arrays);
}

}  // namespace tercel::files
