// Building branches and loops, whose graphs may read the values around them.
#pragma once

#include <functional>
#include <map>

#include "ir/builder.h"

namespace tercel::ir {

// A graph that is being built inside another.
class Nested {
 public:
  // `inner` may be `outer`, for a branch that is certain to be taken.
  Nested(Builder& outer, Builder& inner) : b(inner), outer_(outer) {}

  Builder& b;

  // A value of the outer graph as one of this. A constant stays one, and anything else becomes an input.
  ValueId capture(ValueId outer_value);
  // The outer values that have become inputs, in order.
  const ValueIds& operands() const { return operands_; }

 private:
  Builder& outer_;
  std::map<ValueId, ValueId> captured_;
  ValueIds operands_;
};

using BuildBranch = std::function<ValueIds(Nested& branch)>;

// If the condition is known, only its branch is built, straight into `b`.
ValueIds add_if(Builder& b, ValueId condition, const BuildBranch& then_branch, const BuildBranch& else_branch);

struct LoopStep {
  ValueId condition;  // kNoValue to go on.
  ValueIds carried;
  ValueIds items;
};
// It is called again, with more open dimensions, while a carried value comes back in another shape.
using BuildBody = std::function<LoopStep(Nested& body, ValueId iteration, const ValueIds& carried)>;

// Returns the carried values, then the stacked items. `trips` and `condition` may be absent.
ValueIds add_loop(Builder& b, ValueId trips, ValueId condition, const ValueIds& initial, const BuildBody& build_body);

}  // namespace tercel::ir
