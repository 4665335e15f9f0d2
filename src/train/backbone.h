// A classifier without its last layer.
#pragma once

#include "ir/builder.h"

namespace tercel::train {

// Every other node stays as it is, so a quantized graph that was read for writing keeps its integers.
class Backbone {
 public:
  // `plain` is the same model, read with no operator kept whole for its format; `graph` itself may do. Throws unless
  // its first output comes from a dense layer or a 1x1 convolution, through nothing but activations, averages and
  // reshapes.
  Backbone(ir::Graph graph, ir::Graph plain);

  int64_t feature_count() const { return feature_count_; }
  // The origin of the layer that is left out.
  const std::string& last_layer() const { return layer_origin_; }

  // The graph with float32 features [batch, feature_count] as its first output.
  ir::Graph to_features() const;

  // The graph with a new last layer: weights [width, feature_count] and bias [width]. Where it `classifies`, it ends in
  // a softmax if the old one did, or gave 8-bit integers, which the new one then does too.
  ir::Graph with_head(const Tensor& weights, const Tensor& bias, bool classifies) const;

 private:
  ir::ValueId copy_from_plain(ir::Builder& b, const ir::Uses& uses, ir::ValueId id) const;
  ir::ValueId add_features(ir::Builder& b) const;
  ir::Graph finish(ir::Builder&& b, ir::ValueId output) const;

  ir::Graph graph_;
  ir::Graph plain_;
  std::string layer_origin_;
  ir::ValueId layer_operand_ = ir::kNoValue;  // In `plain_`.
  int64_t feature_count_ = 0;
};

}  // namespace tercel::train
