// Sums of products. The reference kernels add in double or int64 and round once.
#pragma once

#include "ir/op.h"
#include "ir/ops/window.h"

namespace tercel::ir {

// (x [batch, spatial..., C], weights [O, taps..., C / groups], bias? [O]) -> [batch, spatial..., O]
// A depthwise convolution is one with C groups.
struct Conv {
  Window window;
  int64_t groups = 1;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  int64_t multiply_adds(const Operands& in, const TensorType& result) const;

  WindowAxes resolve(const Shape& x, const Shape& weights) const;
};

// (x, weights, bias?, size? [spatial rank]), the first three as for Conv.
// Input i adds its tap t to result i * stride + t * dilation - pad_before. The result's spatial size is `size`; without
// it, input * stride for "same" padding, else the full extent less the padding. "Same" padding centres the result.
struct ConvTranspose {
  Window window;
  int64_t groups = 1;
  Shape output_padding;  // Lengthens the full extent at its end. Empty for none.

  static constexpr uint32_t kShapeOperands = kOperandSet<3>;
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  int64_t multiply_adds(const Operands& in, const TensorType& result) const;

  // The window of the convolution from `result` to `x` that this is the transpose of.
  WindowAxes resolve(const Shape& x, const Shape& weights, const Shape& result) const;
};

// (a [..., M, K], b [..., K, N], bias? [N]) -> [..., M, N], broadcasting the leading axes.
struct MatMul {
  bool transpose_b = false;  // b is [..., N, K].

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  int64_t multiply_adds(const Operands& in, const TensorType& result) const;
};

}  // namespace tercel::ir
