#include "ir/ops/movement.h"

#include "halide/translation.h"
#include "ir/ops/shape.h"

namespace tercel::halide {

bool alias_view(Scope& scope, const ir::Node& node) {
  if (!node.op.is<ir::Reshape>()) return false;
  scope.alias(node.output(), scope.array_of(node.inputs[0]));
  return true;
}

std::optional<Python> translate_movement(Stage& s) {
  if (const auto* transpose = s.op<ir::Transpose>()) {
    return call("movement.transpose", {s.input(0), transpose->permutation});
  }
  return std::nullopt;
}

}  // namespace tercel::halide
