// The gradient of each operator, in the IR's own operators, so that it runs on the same kernels.
#pragma once

#include "formats/common/term.h"

namespace tercel::train {

using formats::Term;

// A node on the way back. Its shapes are static.
struct Backward {
  ir::Builder& b;
  const ir::Node& node;
  Term gradient;  // Of the first result.

  Term operand(size_t index) const { return {b, node.input(index)}; }
  Term result() const { return {b, node.output()}; }
};

inline Shape shape_of(Term x) { return x.value().type.shape(); }
inline Term reshaped(Term x, const Shape& shape) { return x.with(ir::reshape(x.builder(), x, shape)); }
// The gradient of an operand that was broadcast, from that of the whole.
Term summed_to(Term gradient, const Shape& shape);

// Each gives the gradient of one operand, or nothing where that is zero.
using GradientRule = std::optional<Term> (*)(const Backward& at, size_t operand);

// Each is null for an operator that is not of its family, or has no gradient.
GradientRule elementwise_rule(const ir::Op& op);
GradientRule layer_rule(const ir::Op& op);
GradientRule movement_rule(const ir::Op& op);

}  // namespace tercel::train
