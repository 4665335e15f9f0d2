#pragma once

#include <vector>

#include "runtime/workers.h"
#include "train/learner.h"

namespace tercel::train {

// Moves weights in place, and keeps what the optimizer remembers of each.
class Updater {
 public:
  explicit Updater(const Optimizer& chosen) : optimizer(chosen) {}

  Optimizer optimizer;

  void apply(std::span<Tensor> weights, std::span<const Tensor> gradients, runtime::Workers& workers);

 private:
  int64_t steps_ = 0;
  std::vector<std::vector<float>> velocities_;
  std::vector<std::vector<float>> squares_;  // For Adam.
};

}  // namespace tercel::train
