#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (x) -> exp(beta * x) / its sum along `axis`, or the logarithm of that.
struct Softmax {
  int axis = 0;
  float beta = 1;
  bool log = false;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

// Local response normalisation along the last axis.
// (x) -> x[c] / (bias + alpha * (x[c - before]^2 + ... + x[c + after]^2)) ^ beta
struct Lrn {
  int64_t before = 0;
  int64_t after = 0;
  float bias = 1;
  float alpha = 1;
  float beta = 0.5F;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
