// The kernels in this folder serve both as Tercel's reference and within compiled models. So they are headers that
// include only each other and the standard library, and they neither allocate nor throw. One that can fail takes a
// function `complain(words and numbers...)`, and returns its result, or else null.
#pragma once

#include <cstdint>
#include <span>

namespace tercel::plain {

// Uninitialised memory that a kernel's caller lends it, aligned for any number.
class Scratch {
 public:
  Scratch(std::span<uint8_t> memory) : next_(memory.data()) {}  // NOLINT(google-explicit-constructor)

  // What `take` uses up.
  template <class T>
  static constexpr int64_t bytes(int64_t count) {
    return (count * int64_t{sizeof(T)} + 7) / 8 * 8;
  }

  template <class T>
  std::span<T> take(int64_t count) {
    const std::span<T> taken(reinterpret_cast<T*>(next_), count);
    next_ += bytes<T>(count);
    return taken;
  }

 private:
  uint8_t* next_;
};

}  // namespace tercel::plain
