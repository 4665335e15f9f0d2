#pragma once

#include <cmath>
#include <compare>
#include <type_traits>

namespace tercel::plain {

// An order that is safe to sort by: NaN comes after every number, and is the equal of any other NaN.
template <class T>
std::weak_ordering sorting_order(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) <=> std::isnan(b);
  }
  if (a == b) return std::weak_ordering::equivalent;
  return a < b ? std::weak_ordering::less : std::weak_ordering::greater;
}

}  // namespace tercel::plain
