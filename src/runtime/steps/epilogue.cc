#include "runtime/steps/epilogue.h"

namespace tercel::runtime {

std::optional<Activation> Activation::as_function(const ir::Unary& op) {
  const kernels::UnaryKernel function = kernels::unary_kernel(op.kind);
  if (function == nullptr) return std::nullopt;
  return Activation{.function = function, .alpha = static_cast<float>(op.alpha), .beta = static_cast<float>(op.beta)};
}

std::optional<Activation> Activation::of(const ir::Unary& op) {
  if (op.kind != UnaryKind::kClamp) return as_function(op);
  return Activation{.low = static_cast<float>(op.alpha), .high = static_cast<float>(op.beta)};
}

std::optional<Activation> Activation::of(const plan::Group& group) {
  return group.activation ? of(*group.activation) : Activation{};
}

std::string epilogue_text(const plan::Group& group) {
  std::string result;
  for (size_t i = 1; i < group.nodes.size(); ++i) {
    const std::string description = group.nodes[i]->op.describe();
    result += " + " + description.substr(0, description.find(' '));
  }
  return result;
}

}  // namespace tercel::runtime
