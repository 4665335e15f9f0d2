#pragma once

#include <array>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "plan/stages.h"
#include "runtime/program.h"
#include "runtime/weight_cache.h"

namespace tercel::runtime {

// Runs optimised graphs on inputs of any shapes. It keeps the programs for those that it has seen last.
class Executor {
 public:
  Executor(WeightCache& weights, int threads) : weights_(weights), machine_(threads) {}

  // The inputs must fit the graph's. The results stay until its next run, which reuses those that nobody else holds.
  const std::vector<Tensor>& run(const ir::GraphPtr& graph, std::span<const Tensor> inputs, Profile* profile = nullptr);

 private:
  using StagePtr = std::shared_ptr<const plan::Stage>;

  // One stage, specialised to one set of inputs.
  struct Plan {
    StagePtr stage;
    std::vector<ir::Value> inputs;
    std::unique_ptr<Program> program;
    StagePtr rest;
    std::shared_ptr<const plan::Interlude> interlude;

    bool suits(const plan::Stage& other_stage, std::span<const Tensor> tensors) const;
  };

  // Two tensors for each result of a stage: the caller may still hold the last run's.
  using Spares = std::vector<std::array<Tensor, 2>>;

  // What one graph needs from run to run.
  struct Frame {
    StagePtr first_stage;
    std::vector<Spares> spares;  // For each stage.
    std::vector<Tensor> operands;
    std::vector<Tensor> results;
  };

  void run_stages(Frame& frame, Profile* profile);
  void run_interlude(const plan::Interlude& interlude, Frame& frame, Profile* profile);
  const Plan& plan_for(const StagePtr& stage, std::span<const Tensor> inputs);

  WeightCache& weights_;
  Machine machine_;
  std::list<Plan> plans_;  // The most recently used first.
  std::map<const ir::Graph*, Frame> frames_;
};

}  // namespace tercel::runtime
