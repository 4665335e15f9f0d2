#include "formats/onnx/lowering.h"

namespace tercel::formats::onnx {

const LoweringTable& all_lowerings() {
  static const LoweringTable table = [] {
    LoweringTable rows;
    for (const Lowerings family :
         {activation_lowerings(), attention_lowerings(), loss_lowerings(),    region_lowerings(),
          sample_lowerings(),     algebra_lowerings(),   control_lowerings(), elementwise_lowerings(),
          gguf_lowerings(),       indexing_lowerings(),  linear_lowerings(),  movement_lowerings(),
          normalize_lowerings(),  packing_lowerings(),   pool_lowerings(),    quantization_lowerings(),
          random_lowerings(),     recurrent_lowerings(), reduce_lowerings(),  resize_lowerings(),
          shape_lowerings(),      signal_lowerings()}) {
      for (const Lowering& lowering : family) rows[{lowering.domain, lowering.name}] = &lowering;
    }
    return rows;
  }();
  return table;
}

const Lowering* find_lowering(const proto::Node& node) {
  const auto found = all_lowerings().find({node.domain, node.op_type});
  return found != all_lowerings().end() ? found->second : nullptr;
}

ir::ValueIds lower(const Lowering& lowering, Context& context) {
  if (context.opset < lowering.first_opset) unsupported("its meaning of opset ", context.opset);
  require(context.output_count() > 0, "it has no outputs");
  ir::ValueIds results = std::visit([&](auto function) { return ir::ValueIds{function(context)}; }, lowering.function);
  context.check_all_read();
  for (size_t i = results.size(); i < context.output_count(); ++i) {
    require(!context.has_output(i), "the operator has no output ", i);
  }
  results.resize(std::min(results.size(), context.output_count()));
  return results;
}

}  // namespace tercel::formats::onnx
