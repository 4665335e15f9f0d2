#include "formats/tflite/lowering.h"

#include <array>

namespace tercel::formats::tflite {

std::span<const Lowerings> lowering_families() {
  static const std::array families{
      circle_lowerings(),  complex_lowerings(),   control_lowerings(),  detection_lowerings(), elementwise_lowerings(),
      linear_lowerings(),  lstm_lowerings(),      movement_lowerings(), random_lowerings(),    reduce_lowerings(),
      scatter_lowerings(), search_lowerings(),    rnn_lowerings(),      shape_lowerings(),     slice_lowerings(),
      spatial_lowerings(), unpooling_lowerings(), variable_lowerings()};
  return families;
}

const Lowering* find_lowering(const OperatorKind& kind) {
  const std::string_view custom_name = kind.code == schema::Builtin::CUSTOM ? kind.custom_name : "";
  for (const Lowerings family : lowering_families()) {
    for (const Lowering& lowering : family) {
      if (lowering.code == kind.code && lowering.custom_name == custom_name) return &lowering;
    }
  }
  return nullptr;
}

ir::ValueIds lower(const Lowering& lowering, Context& context) {
  require(context.input_count() <= lowering.max_inputs, "expected at most ", lowering.max_inputs, " inputs, got ",
          context.input_count());
  require(context.output_count() > 0 || lowering.elements == Elements::kPassed, "it has no outputs");
  const bool quantized = lowering.quantized && context.has_quantized_tensors();
  if (!quantized && lowering.elements == Elements::kFloat && !is_float(context.output_dtype())) {
    unsupported(context.output_dtype(), " tensors");
  }
  const ir::ValueIds results = std::visit([&](auto function) { return ir::ValueIds{function(context)}; },
                                          quantized ? *lowering.quantized : lowering.function);
  require(results.size() == context.output_count(), "expected ", results.size(), " outputs, got ",
          context.output_count());
  return results;
}

}  // namespace tercel::formats::tflite
