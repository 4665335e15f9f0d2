// Random numbers that a seed fixes on every machine, which those of <random>'s distributions are not.
#pragma once

#include <cmath>
#include <cstdint>
#include <random>
#include <span>
#include <utility>

namespace tercel::train {

class Random {
 public:
  explicit Random(uint64_t seed) : bits_(seed) {}

  // The standard normal distribution, cut off at -2 and 2.
  double truncated_normal() {
    while (true) {
      const double x = 4 * unit() - 2;
      if (unit() < std::exp(-x * x / 2)) return x;
    }
  }

  void shuffle(std::span<size_t> items) {
    for (size_t count = items.size(); count > 1; --count) std::swap(items[count - 1], items[bits_() % count]);
  }

 private:
  double unit() { return static_cast<double>(bits_() >> 11) * 0x1p-53; }

  std::mt19937_64 bits_;
};

}  // namespace tercel::train
