#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (x, axes) -> x's type with those axes of size 1. Axes may be negative or repeated.
// Over no elements the result is the operation's identity, and a float mean is NaN. For bool, kMax is "any" and kMin
// is "all". An integer mean rounds towards zero.
struct Reduce {
  enum class Kind { kSum, kMean, kProduct, kMax, kMin };

  Kind kind = Kind::kSum;

  static constexpr uint32_t kShapeOperands = kOperandSet<1>;
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

// (x) -> the int64 index of the greatest or least element along `axis`, which stays with size 1.
struct ArgReduce {
  enum class Kind { kMax, kMin };

  Kind kind = Kind::kMax;
  int axis = 0;
  bool last_of_equals = false;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
