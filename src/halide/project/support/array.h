#pragma once

#include <stdint.h>

namespace tercel_support {

struct Float16 {
  uint16_t bits;
};
struct BFloat16 {
  uint16_t bits;
};

// Dense and row-major. The elements are const where a statement only reads them.
template <class T, int kRank>
struct Array {
  T* data;
  int shape[kRank > 0 ? kRank : 1];

  int64_t size() const {
    int64_t count = 1;
    for (int axis = 0; axis < kRank; ++axis) count *= shape[axis];
    return count;
  }
  T& operator[](int64_t index) const { return data[index]; }
};

template <class T, class... Sizes>
Array<T, sizeof...(Sizes)> array(char* address, Sizes... sizes) {
  return {reinterpret_cast<T*>(address), {sizes...}};
}

// The elements at one position of the first axis.
template <class T, int kRank>
Array<T, 1> row(const Array<T, kRank>& whole, int64_t index) {
  const int size = static_cast<int>(whole.size() / whole.shape[0]);
  return {whole.data + index * size, {size}};
}

inline char* bytes(const void* address) { return static_cast<char*>(const_cast<void*>(address)); }

}  // namespace tercel_support
