#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace tercel::runtime {

// A decision between ways to run a step that are all correct. Each is known by a number: a size, a count, or 0 and 1.
struct Choice {
  std::string_view kind;            // A literal, such as "block lines".
  int64_t pick;                     // What the cost model expects to be fastest.
  std::vector<int64_t> candidates;  // In rising order, the pick among them.
};

// Every cost model's pick passes through it, so that benchmarks and tests can see the candidates and take another.
class Chooser {
 public:
  // Follows the cost models.
  Chooser() = default;
  explicit Chooser(std::function<int64_t(const Choice&)> overrule) : overrule_(std::move(overrule)) {}

  // The pick or one of the `others`, which may repeat it and each other.
  int64_t operator()(std::string_view kind, int64_t pick, std::vector<int64_t> others) const {
    if (!overrule_) return pick;
    others.push_back(pick);
    std::ranges::sort(others);
    others.erase(std::unique(others.begin(), others.end()), others.end());
    return others.size() > 1 ? overrule_({kind, pick, std::move(others)}) : pick;
  }

 private:
  std::function<int64_t(const Choice&)> overrule_;
};

}  // namespace tercel::runtime
