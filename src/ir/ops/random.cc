#include "ir/ops/random.h"

#include <cmath>
#include <numbers>

#include "base/check.h"

namespace tercel::ir {
namespace {

// Number `index` of the SplitMix64 sequence that starts at `key`.
uint64_t split_mix(uint64_t key, uint64_t index) {
  uint64_t bits = key + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace

std::string Random::describe() const {
  return text(distribution == Distribution::kUniform ? "random_uniform" : "random_normal", " seed=", seed);
}

TensorType Random::infer(const Operands& in) const {
  in.expect_at_most(2);
  require(is_integer(in[1].dtype()), "expected integer counters, got ", in[1].dtype());
  return {DType::kFloat64, in[0].elements()};
}

void Random::evaluate(Call& call) const {
  uint64_t key = split_mix(seed, 0);
  for (const uint64_t counter : call.read<uint64_t>(1)) key = split_mix(key, counter);
  const auto uniform = [&](uint64_t index) { return static_cast<double>(split_mix(key, index) >> 11) * 0x1p-53; };
  // The Box-Muller transform.
  const auto normal = [&](uint64_t index) {
    return std::sqrt(-2 * std::log(1 - uniform(2 * index))) * std::cos(2 * std::numbers::pi * uniform(2 * index + 1));
  };
  const auto result = call.write<double>();
  for (size_t i = 0; i < result.size(); ++i)
    result[i] = distribution == Distribution::kUniform ? uniform(i) : normal(i);
}

}  // namespace tercel::ir
