#pragma once

#include <array>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "plan/stages.h"
#include "runtime/program.h"
#include "runtime/weight_cache.h"

namespace tercel::runtime {

// What all sessions of a model share.
struct PreparedModel {
  std::shared_ptr<const plan::Stage> stage;  // The optimised graph, for any shapes.
  mutable WeightCache weights;

  explicit PreparedModel(const ir::Graph& graph);
};

// Runs a model on inputs of any shapes. It keeps the programs for those that it has seen last.
class Executor {
 public:
  Executor(const PreparedModel& model, int threads) : model_(model), machine_(threads) {}

  // The inputs must fit the graph's. The results stay until the next run, which reuses those that nobody else holds.
  const std::vector<Tensor>& run(std::span<const Tensor> inputs, Profile* profile = nullptr);

 private:
  // One stage, specialised to one set of inputs.
  struct Plan {
    std::shared_ptr<const plan::Stage> stage;
    std::vector<ir::Value> inputs;
    std::unique_ptr<Program> program;
    std::shared_ptr<const plan::Stage> rest;

    bool suits(const plan::Stage& other_stage, std::span<const Tensor> tensors) const;
  };
  // Two tensors for each result of a stage: the caller may still hold the last run's.
  using Spares = std::vector<std::array<Tensor, 2>>;

  Plan& plan_for(const std::shared_ptr<const plan::Stage>& stage, std::span<const Tensor> inputs);
  void make_results(const ir::Graph& graph, Spares& spares);

  const PreparedModel& model_;
  Machine machine_;
  std::list<Plan> plans_;  // The most recently used first.
  std::vector<Spares> spares_;
  std::vector<Tensor> operands_;
  std::vector<Tensor> results_;
};

}  // namespace tercel::runtime
