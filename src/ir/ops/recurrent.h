#pragma once

#include <limits>

#include "base/cell.h"
#include "ir/op.h"

namespace tercel::ir {

// A recurrent layer of H float units, with G gates as base/cell.h lists them:
//   (x [steps, batch, G * H], weights [G * H, H], bias? [G * H], h [batch, H], c [batch, H] for an LSTM)
//   -> (h after each step [steps, batch, H], the last h, the last c for an LSTM)
// `x` is the input's share of each gate, which a plain product gives for all steps at once. The state's share is
// h * weights^T + bias. There is at least one step.
struct Recurrent {
  static constexpr size_t kFirstState = 3;

  Cell cell = Cell::kLstm;
  bool reverse = false;  // Starts at the last step. Each h stays at the position of its x.
  float cell_limit = std::numeric_limits<float>::infinity();  // An LSTM's c is clamped to this magnitude.

  std::string describe() const;
  std::vector<TensorType> infer(const Operands& in) const;
  void evaluate(Call& call) const;
  int64_t multiply_adds(const Operands& in, const TensorType& result) const;
};

}  // namespace tercel::ir
