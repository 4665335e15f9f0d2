// Operators that ask for, change or follow a shape. Lists of sizes and indices may be of any integer type.
#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (x) -> int64 [rank]
struct ShapeOf {
  std::string describe() const { return "shape_of"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
  Dims track(const Operands& in) const { return in[0].dims(); }
};

// (x, shape). One size may be -1, for what the others leave.
struct Reshape {
  bool zero_keeps_size = false;  // Whether a size of 0 stands for the input's size along that axis.

  static constexpr uint32_t kShapeOperands = kOperandSet<1>;
  static constexpr uint32_t kMovedOperands = kOperandSet<0>;
  std::string describe() const { return zero_keeps_size ? "reshape zero_keeps_size" : "reshape"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

// (x, shape) -> x repeated to the shape that both broadcast to.
struct Broadcast {
  static constexpr uint32_t kShapeOperands = kOperandSet<1>;
  static constexpr uint32_t kMovedOperands = kOperandSet<0>;
  std::string describe() const { return "broadcast"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

// (start, limit, step), one element each -> [start, start + step, ...] short of the limit.
struct Range {
  static constexpr uint32_t kShapeOperands = kAllOperands;
  std::string describe() const { return "range"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
