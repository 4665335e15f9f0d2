// Operators that the user computes.
#include "formats/tflite/flex_map.h"
#include "formats/tflite/lowering.h"
#include "ir/ops/control.h"

namespace tercel::formats::tflite {
namespace {

Attributes attributes_of(std::span<const std::byte> options) {
  if (options.empty()) return {};
  std::optional<FlexMap> map = read_flex_map(options);
  return map && map->complete ? std::move(map->entries) : Attributes{{"options", byte_tensor(options)}};
}

ir::ValueIds lower_custom(Context& c) {
  const std::string name = c.scope.reading.file.kind_of(c.op()).name();
  ir::Custom op{.name = name,
                .function = c.scope.reading.options.custom_operators.at(name),
                .attributes = attributes_of(c.custom_options().data),
                .operand_count = c.input_count()};
  for (size_t i = 0; i < c.output_count(); ++i) op.results.push_back(c.declared_output_type(i));
  ir::ValueIds operands;
  for (size_t i = 0; i < c.input_count(); ++i) operands.push_back(c.optional_input(i));
  return c.b.add_node(std::move(op), operands);
}

constexpr Lowering kCustom{schema::Builtin::CUSTOM, Lowering::kAnyNumber, lower_custom, Elements::kStored};

}  // namespace

const Lowering* find_lowering(const OperatorKind& kind, const CustomOperators& custom_operators) {
  return !custom_operators.empty() && custom_operators.contains(kind.name()) ? &kCustom : find_lowering(kind);
}

}  // namespace tercel::formats::tflite
