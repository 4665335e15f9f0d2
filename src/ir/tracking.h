#pragma once

#include <vector>

#include "ir/op.h"

namespace tercel::ir {

// The results of applying `op`: their types, and the contents of small ones as far as these are certain. This is how
// `reshape(x, concat(gather(shape_of(x), 0), -1))` gets its dimensions while `x` has an open batch.
std::vector<Value> infer_results(const Op& op, const Operands& in);

}  // namespace tercel::ir
