// Shows how far each pick of the cost models is from the fastest candidate.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>

#include "cases.h"
#include "contest.h"
#include "kernels/target.h"

namespace tercel::bench {
namespace {

constexpr std::string_view kUsage = R"(usage: bench_choices [WORD...]

Times the cases whose names have all the words, such as "int8", "3x3:" or "t2".
"t2 float32 14x14x96 1x1:576 3x3s2:dw" is an image of 14x14x96 floats on 2 threads, a 1x1 convolution
to 576 channels and a depthwise 3x3 one with stride 2.
)";

// How many times as long as the best candidate the pick takes, for each kind of choice and case.
using Gaps = std::map<std::string_view, std::vector<double>>;

double report(const Outcome& outcome) {
  const auto& [best, least] = *std::ranges::min_element(outcome.seconds, {}, [](const auto& e) { return e.second; });
  const double gap = std::max(outcome.picked_seconds / least, 1.0);
  fmt::print("  {:<24} pick {:<5} best {:<5} gap {:5.1f}%  ", outcome.kind,
             outcome.pick ? std::to_string(*outcome.pick) : "mixed", best, 100 * (gap - 1));
  for (const auto& [candidate, seconds] : outcome.seconds) fmt::print("  {}: {:.1f}", candidate, 1e6 * seconds);
  fmt::print("\n");
  return gap;
}

void summarize(const Gaps& gaps) {
  fmt::print("\n| Choice | Cases | Mean gap | Within 5% | Worst gap |\n| --- | ---: | ---: | ---: | ---: |\n");
  for (const auto& [kind, ratios] : gaps) {
    double logarithms = 0;
    for (const double ratio : ratios) logarithms += std::log(ratio);
    fmt::print("| {} | {} | {:.1f}% | {} | {:.0f}% |\n", kind, ratios.size(),
               100 * std::expm1(logarithms / static_cast<double>(ratios.size())),
               std::ranges::count_if(ratios, [](double ratio) { return ratio <= 1.05; }),
               100 * (std::ranges::max(ratios) - 1));
  }
}

int run(const std::vector<std::string_view>& words) {
  Gaps gaps;
  for (const int threads : {1, 2}) {
    Contest contest(threads);
    for (const Case& c : all_cases()) {
      const std::string name = fmt::format("t{} {}", threads, c.name());
      if (std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) == std::string::npos; }))
        continue;
      fmt::print("{}\n", name);
      for (const Outcome& outcome : contest.run(c.graph())) gaps[outcome.kind].push_back(report(outcome));
    }
  }
  if (gaps.empty()) {
    fmt::print(stderr, "{}", kUsage);
    return 2;
  }
  summarize(gaps);
  fmt::print("\nTimes are microseconds, on {}. Means are geometric.\n", kernels::name_of(kernels::active_target()));
  return 0;
}

}  // namespace
}  // namespace tercel::bench

int main(int argc, char** argv) {
  try {
    return tercel::bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bench_choices: %s\n", error.what());
    return 1;
  }
}
