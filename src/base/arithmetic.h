#pragma once

#include <cstdint>

namespace tercel {

// For a >= 0 and b > 0.
constexpr int64_t divide_up(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return divide_up(a, multiple) * multiple; }

// The half-open range [begin, end).
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
};

// Part `index` of [0, total) cut into `parts` whose sizes differ by at most one.
constexpr Interval even_part(int64_t total, int64_t parts, int64_t index) {
  const auto start = [&](int64_t i) { return i * (total / parts) + (i < total % parts ? i : total % parts); };
  return {start(index), start(index + 1)};
}

}  // namespace tercel
