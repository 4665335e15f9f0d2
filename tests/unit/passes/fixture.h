#pragma once

#include <string>
#include <vector>

#include "unit/passes/checks.h"

namespace tercel::test {

// Builds one small float graph after another, and tells what the passes leave of each.
class PassTest : public ::testing::Test {
 protected:
  using Lines = std::vector<std::string>;
  using ValueId = ir::ValueId;

  ValueId input(ir::Dims dims, DType dtype = DType::kFloat32) { return b.input("x", {dtype, std::move(dims)}); }
  ValueId weights(const Shape& shape) { return b.constant(random.tensor(DType::kFloat32, shape)); }
  ValueId with(BinaryKind kind, ValueId x, double y) { return binary_scalar(b, kind, x, y); }
  ValueId tanh(ValueId x) { return unary(b, UnaryKind::kTanh, x); }

  // Pointwise, on a channels-last image.
  ValueId conv(ValueId x, int64_t filters = 4) {
    return b.add(ir::Conv{}, {x, weights({filters, 1, 1, b[x].dims().back().number()})});
  }
  ValueId conv_channels_first(ValueId x, int64_t filters = 4) {
    return to_channels_first(b, conv(to_channels_last(b, x), filters));
  }

  ir::Graph finish(const ir::ValueIds& outputs) {
    for (const ValueId id : outputs) b.output("y", id);
    return std::exchange(b, {}).finish();
  }

  // The operators that are left, once the answers have been checked.
  Lines optimized(const ir::ValueIds& outputs) {
    const ir::Graph graph = finish(outputs);
    result = checked_optimize(graph, inputs_for(graph, random, 3));
    Lines lines;
    for (const ir::Node& node : result.nodes) lines.push_back(node.op.describe());
    return lines;
  }
  Lines optimized(ValueId output) { return optimized(ir::ValueIds{output}); }

  const ir::Dim batch = ir::Dim::symbol("batch");
  Random random{1};
  ir::Builder b;
  ir::Graph result;
};

}  // namespace tercel::test
