#pragma once

#include "ir/op.h"
#include "ir/ops/window.h"

namespace tercel::ir {

// (x [batch, spatial..., C]) -> [batch, spatial..., C]. Padding never wins a maximum.
struct Pool {
  enum class Kind { kMax, kAverage };

  Kind kind = Kind::kMax;
  Shape taps;
  Window window;
  bool count_padding = false;  // Whether an average counts the padding as zeros. A ceil_mode overhang never counts.

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;

  WindowAxes resolve(const Shape& x) const;
  // How many taps along one axis count towards the average at `position`.
  int64_t counted_taps(const WindowAxis& axis, int64_t position) const;
};

}  // namespace tercel::ir
