// A network whose weights follow the gradient of a loss.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ir/graph.h"

namespace tercel::train {

enum class Loss {
  kCrossEntropy,  // Of the softmax of logits [batch, classes], for int32 or int64 classes [batch].
  kMeanSquared,   // For float32 targets with as many elements as the output.
};

struct Optimizer {
  enum class Kind { kSgd, kAdam };

  Kind kind = Kind::kAdam;
  float learning_rate = 1e-3F;
  float momentum = 0.9F;  // Also Adam's first decay rate.
};

// Of one batch.
struct Score {
  double loss = 0;      // The mean over its samples.
  int64_t correct = 0;  // How many samples have their greatest logit at their class. 0 for kMeanSquared.
};

class Learner {
 public:
  // The network's first output is what the loss takes. Its batch may be open: each new set of input shapes is planned
  // when it is first met. `trained` are float32 constants of it, which are copied.
  //
  // Throws an Error of kind kUnsupported that names each operator between them and the output that has no gradient.
  Learner(ir::Graph network, const ir::ValueIds& trained, Loss loss, const Optimizer& optimizer, int threads);
  Learner(Learner&&) noexcept;
  Learner& operator=(Learner&&) noexcept;
  ~Learner();

  // One update. The score is that before it. If the loss is not finite, the weights stay as they are.
  Score step(std::span<const Tensor> inputs, const Tensor& targets);
  Score score(std::span<const Tensor> inputs, const Tensor& targets);
  // Of the mean loss, in the order of `trained`. They are the caller's to keep.
  std::vector<Tensor> gradients(std::span<const Tensor> inputs, const Tensor& targets, Score& score);

  void set_learning_rate(float rate);

  // In the order of `trained`. Steps change them in place, and so may the caller between steps.
  const std::vector<Tensor>& weights() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

// A copy in which these constants are those tensors, which it shares.
ir::Graph with_weights(const ir::Graph& network, const ir::ValueIds& constants, std::span<const Tensor> weights);

}  // namespace tercel::train
