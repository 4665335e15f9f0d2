#pragma once

#include <cstddef>
#include <memory>

namespace tercel {

inline constexpr size_t kCacheLine = 64;

// Uninitialised memory, aligned to a cache line and never null. Failing to get it is an Error. All buffers together
// keep to the memory limit.
class Buffer {
 public:
  explicit Buffer(size_t size = 0);

  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

  // Makes room for at least `size` bytes. The contents are lost if it has to grow.
  void reserve(size_t size) {
    if (size > size_) *this = Buffer(size);
  }

 private:
  struct Release {
    size_t size;
    void operator()(std::byte* data) const;
  };

  std::unique_ptr<std::byte, Release> data_;
  size_t size_;
};

}  // namespace tercel
