// Graphs in which each integer layer stands between Dequantize and Quantize.
#pragma once

#include "ir/builder.h"
#include "quantize/scheme.h"

namespace tercel::quantizer {

// One copy of the network. Those in the same graph share their inputs, but not their state.
// Arguments are values of the network, and results are values of the copy.
class Copy {
 public:
  enum class Arithmetic { kFloat, kAsSchemeSays };

  Copy(ir::Builder& b, const Network& network, const Scheme& scheme, Arithmetic arithmetic);

  ValueId operator[](ValueId id);

  // Adds what an integer layer of the scheme makes of this copy's operands: before its clamp and rounding, and after.
  ValueId add_unrounded(const Layer& layer);
  ValueId add_integer(const Layer& layer);

 private:
  void add_inputs(size_t shared_count);
  void add_float(const ir::Node& node);
  ValueId rounded(ValueId id);
  ValueId add_rounding(ValueId reals, ValueId id, std::string_view name);
  void add_weights(const Layer& layer, ValueIds& inputs);

  ir::Builder& b_;
  const ir::Graph& graph_;
  const Scheme& scheme_;
  ValueIds copies_;
  ValueIds rounded_;
};

ir::Graph quantized_graph(const Network& network, const Scheme& scheme);

}  // namespace tercel::quantizer
