#include "runtime/steps/binders.h"
#include "runtime/steps/epilogue.h"
#include "runtime/steps/product.h"

namespace tercel::runtime {

bool bind_conv(Binding& binding) {
  const std::optional<ConvShape> shape = ConvShape::of(binding);
  const std::optional<Arithmetic> arithmetic = shape ? Arithmetic::of(binding, binding.group()) : std::nullopt;
  if (!arithmetic) return false;
  emit_product(
      binding, *arithmetic,
      {"conv " + to_text(*shape) + epilogue_text(binding.group()), *shape, WeightOrder::by_columns(shape->depth())});
  return true;
}

}  // namespace tercel::runtime
