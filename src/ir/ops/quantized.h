// Elementwise operators on quantized integers. Each carries all its arithmetic, and so is exact on every machine.
// Those with several operands broadcast as NumPy does.
#pragma once

#include "base/functions.h"
#include "base/rescale.h"
#include "ir/op.h"

namespace tercel::ir {

// (float x, scale of x's type, zero point of type `to`) -> saturate(round(x / scale) + zero point), computed in
// float32. NaN gives the zero point.
struct Quantize {
  DType to = DType::kInt8;
  Ties ties = Ties::kToEven;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
};

// (integer x, float scale, zero point of x's type) -> (x - zero point) * scale, in float32 and then the scale's type.
struct Dequantize {
  std::string describe() const { return "dequantize"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
};

// (integer x) -> `to`. Channels are the last axis.
struct Requantize {
  DType to = DType::kInt8;
  Rescale rescale;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  bool is_elementwise() const { return rescale.multipliers.size() == 1; }
};

// (x of 8 or 16 bits) -> entries[x - the least value of x's type]. There is an entry, of any type, for every value.
struct Table {
  Tensor entries;

  std::string describe() const { return "table"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
};

// (a, b) -> result(a(a) op b(b)) for kAdd, kSub and kMul, in wrapping int32. Each rescaling has one multiplier; an
// operand that is only centred has the multiplier 1 and is not multiplied at all.
struct FixedBinary {
  BinaryKind kind = BinaryKind::kAdd;
  DType to = DType::kInt8;
  Rescale a;
  Rescale b;
  Rescale result;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
};

// (a, b) -> quantize(dequantize(a) op dequantize(b)) for kAdd, kSub and kMul, in float32, within `bounds`.
struct QuantizedBinary {
  struct Affine {
    float scale = 1;
    int32_t zero = 0;
  };

  BinaryKind kind = BinaryKind::kAdd;
  DType to = DType::kInt8;
  Affine a;
  Affine b;
  Affine result;
  Ties ties = Ties::kToEven;
  IntegerRange bounds{-128, 127};

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
};

}  // namespace tercel::ir
