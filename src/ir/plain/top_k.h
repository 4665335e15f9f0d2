#pragma once

#include <algorithm>

#include "ordering.h"
#include "scratch.h"

namespace tercel::plain {

template <class T>
struct Ranked {
  T value;
  int64_t index;
};

inline int64_t top_k_scratch_bytes(int64_t size) { return Scratch::bytes<Ranked<double>>(size); }

// `x` is [outer, size, inner], and the results are [outer, k, inner].
template <class T>
void top_k(bool greatest, std::span<const T> x, int64_t size, int64_t inner, std::span<T> values,
           std::span<int64_t> indices, Scratch scratch) {
  const auto better = [&](const Ranked<T>& a, const Ranked<T>& b) {
    const std::weak_ordering order = sorting_order(a.value, b.value);
    return std::is_eq(order) ? a.index < b.index : std::is_gt(order) == greatest;
  };
  const auto entries = scratch.take<Ranked<T>>(size);
  const int64_t lines = std::ssize(x) / size;
  const int64_t k = std::ssize(values) / lines;
  for (int64_t line = 0; line < lines; ++line) {
    const int64_t first = line / inner * size * inner + line % inner;
    for (int64_t i = 0; i < size; ++i) entries[i] = {x[first + i * inner], i};
    std::partial_sort(entries.begin(), entries.begin() + k, entries.end(), better);
    for (int64_t i = 0, at = line / inner * k * inner + line % inner; i < k; ++i, at += inner) {
      values[at] = entries[i].value;
      indices[at] = entries[i].index;
    }
  }
}

}  // namespace tercel::plain
