#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include "runtime/program.h"

namespace tercel::bench {

// The times of a graph with each candidate for one kind of choice, while the cost models make all other choices.
struct Outcome {
  std::string_view kind;
  std::optional<int64_t> pick;  // Nothing if the graph's steps pick differently.
  double picked_seconds = 0;
  std::map<int64_t, double> seconds;  // For each candidate.
};

// Times the candidates in turns, with the caches as a layer finds them in the middle of a model.
class Contest {
 public:
  explicit Contest(int threads);

  std::vector<Outcome> run(const ir::Graph& graph);

 private:
  // The time with each chooser.
  std::vector<double> run_heat(const ir::Graph& graph, const std::vector<runtime::Chooser>& choosers);
  void displace_weights(int64_t weight_bytes);
  void write(Tensor& input);

  runtime::Machine machine_;
  std::vector<uint8_t> other_weights_;
  std::mt19937 engine_{1};  // NOLINT(*-random-generator-seed)
};

}  // namespace tercel::bench
