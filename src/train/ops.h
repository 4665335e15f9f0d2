// The operators that only a loss or a gradient needs. All are for float32.
#pragma once

#include "base/check.h"
#include "ir/ops.h"

namespace tercel::train {

// (logits [batch, classes], integer classes [batch]) -> (the loss of each sample [batch], its gradient [batch,
// classes]) The loss is -log(softmax(logits)[class]), which no logit can overflow. A class out of range is an error.
struct SparseCrossEntropy {
  enum Result : uint8_t { kLosses, kGradient };

  std::string describe() const { return "sparse_cross_entropy"; }
  std::vector<ir::TensorType> infer(const ir::Operands& in) const;
  void evaluate(ir::Call& call) const;
};

// (x, the gradient of the pooling's result) -> that of x. Of equal maxima, the first takes all.
struct PoolGradient {
  ir::Pool pool;

  std::string describe() const { return pool.describe() + " gradient"; }
  ir::TensorType infer(const ir::Operands& in) const { return in[0].type; }
  void evaluate(ir::Call& call) const;
};

// For a convolution in which each filter reads one channel:
//   (x, the gradient of its result) -> each sample's share of the weights' gradient [batch, taps..., O]
struct DepthwiseGradient {
  ir::Window window;
  Shape taps;

  std::string describe() const { return text("depthwise gradient taps=", taps, window); }
  ir::TensorType infer(const ir::Operands& in) const;
  void evaluate(ir::Call& call) const;
};

}  // namespace tercel::train
