#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "ordering.h"

namespace tercel::plain {

enum class Reduction : uint8_t { kNone, kAdd, kMul, kMin, kMax };

template <class T>
T combine(Reduction reduction, T old, T update) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (reduction == Reduction::kAdd) return static_cast<T>(static_cast<Wrapping>(old) + update);
  if (reduction == Reduction::kMul) return static_cast<T>(static_cast<Wrapping>(old) * update);
  // Either way, a NaN wins.
  if (reduction == Reduction::kMax) return std::is_gt(sorting_order(update, old)) ? update : old;
  return update < old || std::isnan(update) ? update : old;
}

// `sizes` are those of the first axes of `x`, and as many indices pick one slice.
template <class T, class Index, class Complain>
const char* scatter(Reduction reduction, std::span<const T> x, std::span<const int64_t> sizes,
                    std::span<const Index> indices, std::span<const T> updates, std::span<T> result,
                    const Complain& complain) {
  std::ranges::copy(x, result.begin());
  size_t slice = x.size();
  for (const int64_t size : sizes) slice /= size;
  // Exporters spell an assignment to a slice with an index for every element, so neighbours are worth joining.
  size_t from = 0;
  size_t to = 0;
  size_t count = 0;
  const auto update_run = [&] {
    const auto run = updates.subspan(from, count);
    if (reduction == Reduction::kNone) {
      std::ranges::copy(run, result.begin() + to);
    } else {
      for (size_t i = 0; i < count; ++i) result[to + i] = combine(reduction, result[to + i], run[i]);
    }
  };
  for (auto next = indices.begin(); from + count < updates.size(); count += slice) {
    int64_t row = 0;
    for (const int64_t size : sizes) {
      const auto index = static_cast<int64_t>(*next++);
      if (index < -size || index >= size) return complain("the index ", index, " is out of range for a size of ", size);
      row = row * size + (index < 0 ? index + size : index);
    }
    if (row * slice == to + count) continue;
    update_run();
    from += std::exchange(count, 0);
    to = row * slice;
  }
  update_run();
  return nullptr;
}

}  // namespace tercel::plain
