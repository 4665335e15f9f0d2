#include "runtime/steps/epilogue.h"

namespace tercel::runtime {

std::optional<Activation> Activation::of(const plan::Group& group) {
  if (!group.activation) return Activation{};
  const auto alpha = static_cast<float>(group.activation->alpha);
  const auto beta = static_cast<float>(group.activation->beta);
  if (group.activation->kind == UnaryKind::kClamp) return Activation{.low = alpha, .high = beta};
  const kernels::UnaryKernel function = kernels::unary_kernel(group.activation->kind);
  if (function == nullptr) return std::nullopt;
  return Activation{.function = function, .alpha = alpha, .beta = beta};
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
