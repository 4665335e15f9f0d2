// What a driver demands of data before a pipeline uses it.
#pragma once

#include <initializer_list>

#include "plain.h"

namespace tercel_support {
namespace {

template <class T, int kRank>
const char* expect_nonzero(const Array<T, kRank>& array, const char* complaint) {
  for (const auto value : elements(array)) {
    if (value == 0) return complaint;
  }
  return nullptr;
}

template <class T, int kRank>
const char* expect_shifts(const Array<T, kRank>& array) {
  for (const auto distance : elements(array)) {
    if (distance < 0) return complain("a shift by ", distance, " bits");
  }
  return nullptr;
}

// The indices take the sizes in turn.
template <class T, int kRank>
const char* expect_indices(const Array<T, kRank>& array, std::initializer_list<int64_t> sizes) {
  for (int64_t i = 0; i < array.size(); ++i) {
    const auto index = static_cast<int64_t>(array[i]);
    const int64_t size = sizes.begin()[i % sizes.size()];
    if (index < -size || index >= size) return complain("the index ", index, " is out of range for a size of ", size);
  }
  return nullptr;
}

}  // namespace
}  // namespace tercel_support
