#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>

namespace tercel::plain {

enum class Distribution : uint8_t {
  kUniform,  // In [0, 1).
  kNormal,   // With mean 0 and deviation 1.
};

// Number `index` of the SplitMix64 sequence that starts at `key`.
inline uint64_t split_mix(uint64_t key, uint64_t index) {
  uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

template <class Counter>
void random(Distribution distribution, uint64_t seed, std::span<const Counter> counters, std::span<double> result) {
  uint64_t key = split_mix(seed, 0);
  for (const Counter counter : counters) key = split_mix(key, static_cast<uint64_t>(counter));
  const auto uniform = [&](uint64_t index) { return static_cast<double>(split_mix(key, index) >> 11) * 0x1p-53; };
  // The Box-Muller transform.
  const auto normal = [&](uint64_t index) {
    return std::sqrt(-2 * std::log(1 - uniform(2 * index))) * std::cos(2 * std::numbers::pi * uniform(2 * index + 1));
  };
  for (size_t i = 0; i < result.size(); ++i)
    result[i] = distribution == Distribution::kUniform ? uniform(i) : normal(i);
}

}  // namespace tercel::plain
