#include "ir/ops/elementwise.h"

#include "halide/translation.h"

namespace tercel::halide {

std::optional<Python> translate_elementwise(Stage& s) {
  if (const auto* unary = s.op<ir::Unary>(); unary != nullptr && unary->kind == UnaryKind::kClamp) {
    return call("elementwise.clamp", {s.input(0), unary->alpha, unary->beta});
  }
  if (const auto* binary = s.op<ir::Binary>(); binary != nullptr && binary->kind == BinaryKind::kAdd) {
    return call("elementwise.add", {s.input(0), s.input(1)});
  }
  return std::nullopt;
}

}  // namespace tercel::halide
