#include "base/buffer.h"

#include <sys/mman.h>

#include <atomic>
#include <new>

#include "base/limits.h"

namespace tercel {
namespace {

// Huge pages spare TLB misses, and keep a large buffer from colliding with itself in physically indexed caches.
constexpr size_t kHugePage = size_t{2} << 20;

std::atomic<size_t> bytes_in_buffers = 0;

std::align_val_t alignment_for(size_t size) { return std::align_val_t{size >= kHugePage ? kHugePage : kCacheLine}; }

}  // namespace

Buffer::Buffer(size_t size) : size_(size) {
  const auto allowed = static_cast<size_t>(limit(Limit::kMemory));
  size_t held = bytes_in_buffers.load(std::memory_order_relaxed);
  do {
    if (size > allowed - std::min(held, allowed))
      refuse_over(Limit::kMemory, text("out of memory: ", size, " bytes are needed beside ", held));
  } while (!bytes_in_buffers.compare_exchange_weak(held, held + size, std::memory_order_relaxed));

  data_ = {static_cast<std::byte*>(::operator new(std::max<size_t>(size, 1), alignment_for(size), std::nothrow)),
           {size}};
  if (!data_) {
    bytes_in_buffers.fetch_sub(size, std::memory_order_relaxed);
    fail(ErrorKind::kLimitExceeded, "out of memory: can't allocate ", size, " bytes");
  }
#ifdef MADV_HUGEPAGE
  if (size >= kHugePage) madvise(data(), size / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

void Buffer::Release::operator()(std::byte* data) const {
  ::operator delete(data, alignment_for(size));
  bytes_in_buffers.fetch_sub(size, std::memory_order_relaxed);
}

}  // namespace tercel
