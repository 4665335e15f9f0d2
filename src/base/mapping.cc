#include "base/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace tercel {
namespace {

struct Unmap {
  size_t size;

  void operator()(void* start) const { munmap(start, size); }
};

}  // namespace

Bytes map_file(int descriptor, size_t size) {
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) return {};
  return {{static_cast<const std::byte*>(start), size}, std::shared_ptr<void>(start, Unmap{size})};
}

void release_pages(const Bytes& bytes) {
  constexpr size_t kWorthACall = 128 << 10;
  if (bytes.data.size() < kWorthACall || std::get_deleter<Unmap>(bytes.owner) == nullptr) return;
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<std::byte*>(bytes.data.data()) - into_page, into_page + bytes.data.size(), MADV_DONTNEED);
}

}  // namespace tercel
