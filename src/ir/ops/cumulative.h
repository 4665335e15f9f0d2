#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (x, axis with one element) -> the running totals along that axis, which may be negative. Integers wrap.
struct Cumulative {
  enum class Kind : uint8_t {
    kSum,
    kProduct,
    kLogSumExp,  // For floats: the logarithm of the sum of the exponentials.
  };

  Kind kind = Kind::kSum;
  bool exclusive = false;  // Whether an element's own value is left out of its total.
  bool reverse = false;    // Whether the totals run from the end.

  std::string describe() const;
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
