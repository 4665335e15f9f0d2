// Operators on each element alone. Those with several operands broadcast as NumPy does. Integers wrap.
#pragma once

#include "base/functions.h"
#include "ir/op.h"

namespace tercel::ir {

// (x) -> the same type
struct Unary {
  using Kind = UnaryKind;

  Kind kind = Kind::kAbs;
  double alpha = 0;
  double beta = 0;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
};

// (a, b) of one type -> that type, or bool for a comparison
struct Binary {
  using Kind = BinaryKind;

  Kind kind = Kind::kAdd;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
  Dims track(const Operands& in) const;
};

// (bool condition, if_true, if_false)
struct Select {
  std::string describe() const { return "select"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
};

// (x), converted by the rules of `convert`.
struct Cast {
  DType to = DType::kFloat32;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
  Dims track(const Operands& in) const;
};

}  // namespace tercel::ir
