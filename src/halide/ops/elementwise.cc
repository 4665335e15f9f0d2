#include "ir/ops/elementwise.h"

#include "halide/translation.h"

namespace tercel::halide {
namespace {

Python unary(Stage& s, const ir::Unary& op) {
  const std::string description = op.describe();
  const size_t end = description.find('(');
  if (op.kind == UnaryKind::kClamp) return call("elementwise.clamp", {s.input(0), op.alpha, op.beta});
  std::vector<Python> arguments = {c_string(description.substr(0, end)), s.input(0)};
  if (end != std::string::npos) arguments.insert(arguments.end(), {op.alpha, op.beta});
  return call("elementwise.unary", arguments);
}

}  // namespace

std::optional<Python> translate_elementwise(Stage& s) {
  if (const auto* op = s.op<ir::Unary>()) return unary(s, *op);
  if (const auto* op = s.op<ir::Binary>()) {
    return call("elementwise.binary", {c_string(op->describe()), s.input(0), s.input(1)});
  }
  if (const auto* op = s.op<ir::Cast>()) return call("elementwise.convert", {s.input(0), op->to});
  if (s.op<ir::Select>() != nullptr) return call("elementwise.select", {s.input(0), s.input(1), s.input(2)});
  return std::nullopt;
}

}  // namespace tercel::halide
