// Sums of products. The reference kernels add in double or int64 and round once.
#pragma once

#include <optional>
#include <vector>

#include "ir/op.h"
#include "ir/ops/window.h"

namespace tercel::ir {

// Makes a product one of quantized integers, which may be of two types. Each factor counts from its zero point, so
// padding stands for x's. The bias and the result are of type `sums`, and wrap.
struct IntegerFactors {
  DType sums = DType::kInt32;
  int32_t x_zero = 0;
  std::vector<int32_t> weight_zeros = {0};  // One, or one for each channel of the result.

  int32_t weight_zero(int64_t channel) const { return weight_zeros[weight_zeros.size() == 1 ? 0 : channel]; }
};

// (x [batch, spatial..., C], weights [O, taps..., C / groups], bias? [O]) -> [batch, spatial..., O]
// A depthwise convolution is one with C groups.
struct Conv {
  Window window;
  int64_t groups = 1;
  std::optional<IntegerFactors> integers;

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
  std::optional<IntegerFactors> integers;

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
  std::optional<IntegerFactors> integers;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  int64_t multiply_adds(const Operands& in, const TensorType& result) const;
};

}  // namespace tercel::ir
