// Integers whose type spans a range of reals. The range is two float32 operands of one element each, so it may be
// chosen in a run. Each formula rounds at fixed places, which a chain of float operators would not after the passes.
#pragma once

#include "base/rescale.h"
#include "ir/op.h"
#include "ir/plain/ranged.h"

namespace tercel::ir {

using plain::RangeFormula;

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
  using Rule = plain::RangeRule;

  Rule rule = Rule::kWidened;
  DType dtype = DType::kUInt8;

  std::string describe() const;
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
