#pragma once

#include <optional>
#include <span>
#include <vector>

#include "network.h"
#include "train/learner.h"

namespace tercel::python {

// Trains the weights of a network in place. It may have several trainers.
class Trainer {
 public:
  Trainer(Network& network, train::Loss loss, const train::Optimizer& optimizer, int threads);

  train::Score step(std::span<const Tensor> inputs, const Tensor& targets, float learning_rate);
  train::Score score(std::span<const Tensor> inputs, const Tensor& targets);
  // One for each of the network's weights.
  std::vector<Tensor> gradients(std::span<const Tensor> inputs, const Tensor& targets);

 private:
  void make_learner(const std::vector<Shape>& sample_shapes);
  // With the network's present weights. Where a model leaves the sizes of a sample open, the first batch fixes them.
  train::Learner& learner_for(std::span<const Tensor> inputs);
  void take_weights(const train::Learner& learner);

  Network& network_;
  train::Loss loss_;
  train::Optimizer optimizer_;
  int threads_;
  std::optional<train::Learner> learner_;
  std::vector<size_t> trained_;  // The network's weights that the loss depends on.
};

}  // namespace tercel::python
