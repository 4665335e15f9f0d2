#include "contest.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <deque>
#include <random>

namespace tercel::bench {
namespace {

using Clock = std::chrono::steady_clock;
using runtime::Choice;
using runtime::Chooser;

constexpr int kLeastRounds = 9;
constexpr std::chrono::milliseconds kLeastTime{60};
// A layer is taken to be one of so many of its size. No more than the largest model is needed to empty every cache.
constexpr int64_t kLayersInModel = 20;
constexpr int64_t kLargestModel = 64 << 20;

// A program with packed weights of its own, which no other warms up.
struct Entrant {
  runtime::WeightCache weights;
  runtime::Program program;
  std::vector<double> seconds;

  Entrant(const ir::Graph& graph, runtime::Workers& workers, Chooser chooser)
      : program(graph, workers.count(), std::move(chooser)) {
    program.pack_weights(weights, workers);
  }

  double lower_quartile() {
    std::ranges::sort(seconds);
    return seconds[seconds.size() / 4];
  }
};

Chooser forcing(std::string_view kind, int64_t candidate) {
  return Chooser([=](const Choice& choice) {
    return choice.kind == kind && std::ranges::binary_search(choice.candidates, candidate) ? candidate : choice.pick;
  });
}

using ChoicesByKind = std::map<std::string_view, std::vector<Choice>>;

// Without the kinds for which the graph's steps have different candidates.
ChoicesByKind choices_in(const ir::Graph& graph, int threads) {
  ChoicesByKind found;
  const runtime::Program program(graph, threads, Chooser([&](const Choice& choice) {
                                   found[choice.kind].push_back(choice);
                                   return choice.pick;
                                 }));
  std::erase_if(found, [](const auto& entry) {
    return std::ranges::any_of(entry.second,
                               [&](const Choice& c) { return c.candidates != entry.second[0].candidates; });
  });
  return found;
}

Tensor tensor_for(const ir::Graph& graph, const ir::Port& port) {
  return {graph[port.value].dtype(), graph[port.value].type.shape()};
}

int64_t weight_bytes(const ir::Graph& graph) {
  int64_t bytes = 0;
  for (const ir::Node& node : graph.nodes) {
    for (const ir::ValueId id : node.inputs) bytes += graph[id].constant ? graph[id].type.byte_size() : 0;
  }
  return bytes;
}

}  // namespace

Contest::Contest(int threads) : machine_(threads), other_weights_(kLargestModel, 1) {}

std::vector<Outcome> Contest::run(const ir::Graph& graph) {
  std::deque<Entrant> entrants;
  Entrant& picked = entrants.emplace_back(graph, machine_.workers, Chooser());
  std::vector<Outcome> outcomes;
  std::map<std::pair<std::string_view, int64_t>, Entrant*> entrant_for;
  for (const auto& [kind, choices] : choices_in(graph, machine_.workers.count())) {
    const int64_t pick = choices[0].pick;
    const bool agree = std::ranges::count(choices, pick, &Choice::pick) == std::ssize(choices);
    outcomes.push_back({kind, agree ? std::optional(pick) : std::nullopt});
    for (const int64_t candidate : choices[0].candidates) {
      outcomes.back().seconds[candidate] = 0;
      entrant_for[{kind, candidate}] = agree && candidate == pick
                                           ? &picked
                                           : &entrants.emplace_back(graph, machine_.workers, forcing(kind, candidate));
    }
  }

  Tensor input = tensor_for(graph, graph.inputs[0]);
  const Tensor output = tensor_for(graph, graph.outputs[0]);
  std::vector<Entrant*> order;
  for (Entrant& entrant : entrants) order.push_back(&entrant);
  std::mt19937 engine(1);  // NOLINT(*-random-generator-seed)
  const Clock::time_point end = Clock::now() + kLeastTime;
  for (int round = 0; round < kLeastRounds || Clock::now() < end; ++round) {
    displace_weights(weight_bytes(graph));
    std::ranges::shuffle(order, engine);
    for (Entrant* const entrant : order) {
      write(input);
      const Clock::time_point start = Clock::now();
      entrant->program.run(machine_, {&input, 1}, {&output, 1}, nullptr);
      entrant->seconds.push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
  }

  for (Outcome& outcome : outcomes) {
    outcome.picked_seconds = picked.lower_quartile();
    for (auto& [candidate, seconds] : outcome.seconds)
      seconds = entrant_for[{outcome.kind, candidate}]->lower_quartile();
  }
  return outcomes;
}

// Reads as much as the rest of the model would, so that weights come from the cache or memory that holds all of it.
void Contest::displace_weights(int64_t weight_bytes) {
  const int64_t lines = std::min(kLayersInModel * weight_bytes, kLargestModel) / kCacheLine;
  const int threads = machine_.workers.count();
  machine_.workers.run(threads, [&](int64_t task, int /*worker*/) {
    const volatile uint8_t* const bytes = other_weights_.data();
    const Interval share = even_part(lines, threads, task);
    for (int64_t line = share.begin; line < share.end; ++line) static_cast<void>(bytes[line * kCacheLine]);
  });
}

// As the layer before would: a large input in equal shares, and a small one on the caller's thread.
void Contest::write(Tensor& input) {
  constexpr int64_t kSmall = 8 << 10;
  constexpr int kByte = 0x3C;  // As floats, about 0.01.
  auto* const bytes = static_cast<std::byte*>(input.mutable_data());
  const auto size = static_cast<int64_t>(input.byte_size());
  const int tasks = size <= kSmall ? 1 : machine_.workers.count();
  machine_.workers.run(tasks, [&](int64_t task, int /*worker*/) {
    const Interval share = even_part(size, tasks, task);
    std::memset(bytes + share.begin, kByte, share.size());
  });
}

}  // namespace tercel::bench
