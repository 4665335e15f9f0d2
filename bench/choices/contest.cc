#include "contest.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <memory>
#include <numeric>

namespace tercel::bench {
namespace {

using Clock = std::chrono::steady_clock;
using runtime::Choice;
using runtime::Chooser;

// Two programs of the same picks, which shows how much of a gap is noise.
constexpr std::string_view kControl = "(no choice)";
// Where weights happen to lie in memory changes a time by up to a fifth, so each heat packs them anew.
constexpr int kHeats = 5;
constexpr int kLeastRounds = 4;
constexpr std::chrono::milliseconds kLeastTime{20};
// A layer is taken to be one of so many of its size. No more than the largest model is needed to empty every cache.
constexpr int64_t kLayersInModel = 20;
constexpr int64_t kLargestModel = 64 << 20;

// A program with packed weights of its own, which no other warms up.
struct Entrant {
  runtime::WeightCache weights;
  runtime::Program program;

  Entrant(const ir::Graph& graph, runtime::Workers& workers, Chooser chooser)
      : program(graph, workers.count(), std::move(chooser)) {
    program.pack_weights(weights, workers);
  }
};

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(share * static_cast<double>(values.size()))];
}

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
  // The first chooser follows the cost models. The places say which of them stands for a candidate.
  std::vector<Chooser> choosers(2);
  std::vector<Outcome> outcomes{{kControl, 0}};
  std::vector<std::map<int64_t, size_t>> places{{{0, 0}, {1, 1}}};
  for (const auto& [kind, choices] : choices_in(graph, machine_.workers.count())) {
    const int64_t pick = choices[0].pick;
    const bool agree = std::ranges::count(choices, pick, &Choice::pick) == std::ssize(choices);
    outcomes.push_back({kind, agree ? std::optional(pick) : std::nullopt});
    places.emplace_back();
    for (const int64_t candidate : choices[0].candidates) {
      const bool is_picked = agree && candidate == pick;
      places.back()[candidate] = is_picked ? 0 : choosers.size();
      if (!is_picked) choosers.push_back(forcing(kind, candidate));
    }
  }

  // The machine's speed drifts between heats, so it is the ratios within them that count.
  std::vector<double> picked;
  std::vector<std::vector<double>> ratios(choosers.size());
  for (int i = 0; i < kHeats; ++i) {
    const std::vector<double> seconds = run_heat(graph, choosers);
    picked.push_back(seconds[0]);
    for (size_t place = 0; place < seconds.size(); ++place) ratios[place].push_back(seconds[place] / seconds[0]);
  }
  for (size_t i = 0; i < outcomes.size(); ++i) {
    outcomes[i].picked_seconds = quantile(picked, 0.5);
    for (const auto& [candidate, place] : places[i])
      outcomes[i].seconds[candidate] = outcomes[i].picked_seconds * quantile(ratios[place], 0.5);
  }
  return outcomes;
}

std::vector<double> Contest::run_heat(const ir::Graph& graph, const std::vector<Chooser>& choosers) {
  std::vector<size_t> order(choosers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, engine_);
  std::vector<std::unique_ptr<Entrant>> entrants(choosers.size());
  for (const size_t i : order) entrants[i] = std::make_unique<Entrant>(graph, machine_.workers, choosers[i]);

  Tensor input = tensor_for(graph, graph.inputs[0]);
  const Tensor output = tensor_for(graph, graph.outputs[0]);
  std::vector<std::vector<double>> times(choosers.size());
  const Clock::time_point end = Clock::now() + kLeastTime;
  for (int round = 0; round < kLeastRounds || Clock::now() < end; ++round) {
    displace_weights(weight_bytes(graph));
    std::ranges::shuffle(order, engine_);
    for (const size_t i : order) {
      write(input);
      const Clock::time_point start = Clock::now();
      entrants[i]->program.run(machine_, {&input, 1}, {&output, 1}, nullptr);
      times[i].push_back(std::chrono::duration<double>(Clock::now() - start).count());
    }
  }
  std::vector<double> seconds;
  for (const std::vector<double>& own : times) seconds.push_back(quantile(own, 0.25));
  return seconds;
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
