#include "formats/mnn/lowering.h"

#include <array>

namespace tercel::formats::mnn {
namespace {

Operands as_operands(Operands results, Layout /*usual*/) { return results; }
Operands as_operands(const Operand& result, Layout /*usual*/) { return {result}; }
Operands as_operands(ir::ValueId result, Layout usual) { return {{result, usual}}; }
Operands as_operands(const ir::ValueIds& results, Layout usual) {
  Operands operands;
  for (const ir::ValueId result : results) operands.push_back({result, usual});
  return operands;
}

}  // namespace

std::span<const Lowerings> lowering_families() {
  // clang-format off
  static const std::array families{
      linear_lowerings(),
      pool_lowerings(),
      resize_lowerings(),
      shape_lowerings(),
      movement_lowerings(),
      indexing_lowerings(),
      detection_lowerings(),
      int8_lowerings(),
      quantized_lowerings(),
      ranged_lowerings(),
      source_lowerings(),
      array_lowerings(),
      control_lowerings(),
      recurrent_lowerings(),
      region_lowerings(),
      elementwise_lowerings(),
      reduce_lowerings(),
      normalize_lowerings(),
      signal_lowerings(),
      string_lowerings(),
  };
  // clang-format on
  return families;
}

const Lowering* find_lowering(schema::OpType type) {
  for (const Lowerings family : lowering_families()) {
    for (const Lowering& lowering : family) {
      if (lowering.type == type) return &lowering;
    }
  }
  return nullptr;
}

Operands lower(const Lowering& lowering, Context& context) {
  const Layout usual = context.has_input(0) ? context.layout(0) : context.op.default_layout();
  Operands results =
      std::visit([&](auto function) { return as_operands(function(context), usual); }, lowering.function);
  require(results.size() >= context.output_count(), "expected at most ", results.size(), " outputs, got ",
          context.output_count());
  return results;
}

}  // namespace tercel::formats::mnn
