#include "base/buffer.h"

#include <sys/mman.h>

#include <new>

#include "base/check.h"

namespace tercel {

Buffer::Buffer(size_t size) : size_(size) {
  // Huge pages spare TLB misses, and keep a large buffer from colliding with itself in physically indexed caches.
  constexpr size_t kHugePage = size_t{2} << 20;
  const std::align_val_t alignment{size >= kHugePage ? kHugePage : kCacheLine};
  data_ = {static_cast<std::byte*>(::operator new(std::max<size_t>(size, 1), alignment, std::nothrow)), {alignment}};
  if (!data_) fail(ErrorKind::kLimitExceeded, "out of memory: can't allocate ", size, " bytes");
#ifdef MADV_HUGEPAGE
  if (size >= kHugePage) madvise(data(), size / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace tercel
