// Operators that rearrange elements of any type by a regular pattern.
#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (x). Axis i of the result is axis permutation[i] of x.
struct Transpose {
  Shape permutation;

  static constexpr uint32_t kMovedOperands = kOperandSet<0>;
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

// (x, starts, ends, axes, steps?), four lists of one length: x[start:end:step] along each of `axes`, as in Python.
struct Slice {
  static constexpr uint32_t kShapeOperands = kOperandSet<1, 2, 3, 4>;
  static constexpr uint32_t kMovedOperands = kOperandSet<0>;
  std::string describe() const { return "slice"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;

  // Where the result's elements lie in x. `steps` may be empty.
  struct Source {
    int64_t offset;
    Shape strides;
  };
  static Source source(const Shape& x, std::span<const int64_t> starts, std::span<const int64_t> axes,
                       std::span<const int64_t> steps);
};

// (parts...)
struct Concat {
  int axis = 0;

  static constexpr uint32_t kMovedOperands = kAllOperands;
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

// (x, pads [2 * rank], value? with one element, else 0). `pads` has the amounts before every axis, then those after.
// A negative amount crops, before anything is added. With a constant, it may crop more than there is.
struct Pad {
  enum class Mode {
    kConstant,
    kEdge,       // a a | a b c
    kReflect,    // c b | a b c
    kSymmetric,  // b a | a b c
    kWrap,       // b c | a b c
  };

  Mode mode = Mode::kConstant;

  static constexpr uint32_t kShapeOperands = kOperandSet<1>;
  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
