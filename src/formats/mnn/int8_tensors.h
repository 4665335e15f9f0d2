// Present int8 files have float operators, and a scale for most tensors. MNN runs an operator on int8 if it can and
// all its tensors have one. Such tensors stay float here, but are rounded to the same steps, and the passes then keep
// them as integers.
#pragma once

#include <map>
#include <set>

#include "formats/mnn/lowering.h"
#include "formats/mnn/ops/int8.h"

namespace tercel::formats::mnn {

class Int8Tensors {
 public:
  explicit Int8Tensors(const Body& body);

  // The operators must come in order.
  Operands lower(const Lowering& lowering, Context& c);

 private:
  const Steps* steps_of(int32_t tensor) const;
  void share_steps(const schema::Op& op, bool forwards);
  bool runs_on_integers(const Context& c) const;
  // An input's own, without its bounds if it was computed as integers already.
  Steps input_steps(int32_t tensor) const;

  std::map<int32_t, Steps> steps_;
  std::set<int32_t> rounded_;
};

}  // namespace tercel::formats::mnn
