// Integers whose type spans a range of reals. The range is two float32 operands of one element each, so it may be
// chosen in a run. Each formula rounds at fixed places, which a chain of float operators would not after the passes.
#pragma once

#include "base/rescale.h"
#include "ir/op.h"

namespace tercel::ir {

enum class RangeFormula : uint8_t {
  kFromMinimum,     // The least integer stands for the minimum.
  kOnGrid,          // The range is moved, by less than a step, until an integer stands for zero.
  kOnGridInDouble,  // The same with most of the arithmetic in double.
  kSymmetric,       // The integer 0 stands for zero.
};

// (float32 x, min, max) -> `to`
struct ToRanged {
  DType to = DType::kUInt8;
  RangeFormula formula = RangeFormula::kFromMinimum;
  Ties ties = Ties::kAway;
  // With kOnGridInDouble: the result is int32, and counts on beyond the ends of `to`.
  bool unbounded = false;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
};

// (integer x, min, max) -> float32
struct FromRanged {
  RangeFormula formula = RangeFormula::kFromMinimum;

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
};

// (int32 x, min, max, new min, new max) -> uint8, by fixed-point numbers with 16 bits of fraction.
struct NarrowRanged {
  std::string describe() const { return "narrow_ranged"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  static bool is_elementwise() { return true; }
};

// (min, max, ...) -> (min, max)
struct DeriveRange {
  enum class Rule : uint8_t {
    kWidened,    // It holds zero, and is a hundredth as wide as the greatest of 1, |min| and |max|, or wider.
    kSymmetric,  // What the ends of `dtype` stand for under RangeFormula::kSymmetric.
    kProduct,    // Of int32 sums of products, from the ranges of two factors of 8 bits.
  };

  Rule rule = Rule::kWidened;
  DType dtype = DType::kUInt8;

  std::string describe() const;
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
