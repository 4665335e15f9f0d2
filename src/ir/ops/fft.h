#pragma once

#include "ir/op.h"

namespace tercel::ir {

// (x [..., n, 2], the real and imaginary parts) -> its discrete Fourier transform over n, of the same type.
// The inverse divides by n. Any n takes O(n log n).
struct Fft {
  bool inverse = false;

  std::string describe() const { return inverse ? "fft inverse" : "fft"; }
  TensorType infer(const Operands& in) const;
  void evaluate(Call& call) const;
};

}  // namespace tercel::ir
