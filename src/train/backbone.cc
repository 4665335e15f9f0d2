#include "train/backbone.h"

#include <algorithm>

#include "base/check.h"
#include "base/dtype.h"
#include "ir/compose.h"
#include "train/objective.h"

namespace tercel::train {
namespace {

using namespace ir;

// A builder with all that the graph has, under the same ids. Unlike a rewriter, it folds no Dequantize into weights.
Builder reopened(const Graph& graph) {
  const Uses uses(graph);
  Builder b;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const Value& value = graph[id];
    if (const Node* const node = uses.producer(id)) {
      b.set_origin(node->origin);
      if (id == node->output()) b.add_node(node->op, node->inputs);
    } else {
      value.constant ? b.constant(value.constant) : b.input(value.name, value.type);
    }
    b.name(id, value.name);
    if (value.quantization) b.set_quantization(id, *value.quantization);
  }
  b.set_origin("the new head");
  return b;
}

std::vector<bool> values_that_vary(const Graph& graph) {
  std::vector<bool> varies(graph.values.size());
  for (const Port& port : graph.inputs) varies[port.value] = true;
  for (const Node& node : graph.nodes) {
    const bool reads_input = !node.op.is<ShapeOf>() &&
                             std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNoValue && varies[id]; });
    for (const ValueId id : node.outputs) varies[id] = reads_input;
  }
  return varies;
}

// What a node between the last layer and the output works on, if it may be dropped with that layer.
ValueId operand_behind(const Node& node, const std::vector<bool>& varies) {
  if (node.op.is<Binary>()) {
    const bool divides = node.op.as<Binary>()->kind == BinaryKind::kDiv;  // As the sum of a softmax does.
    if (varies[node.input(0)] && varies[node.input(1)] && !divides) return kNoValue;
    return node.input(varies[node.input(0)] ? 0 : 1);
  }
  const bool passes =
      node.op.is<Reshape, Transpose, Cast, Quantize, Dequantize, Requantize, Softmax, Unary, Pool, Reduce, Expect>();
  return passes ? node.input(0) : kNoValue;
}

// 0 unless the node is a dense layer or a 1x1 convolution on floats.
int64_t features_of(const Graph& graph, const Node& node, const std::vector<bool>& varies) {
  if (!node.op.is<MatMul, Conv>() || varies[node.input(1)]) return 0;
  const TensorType& weights = graph[node.input(1)].type;
  if (!weights.is_static() || !is_float(weights.dtype)) return 0;
  const Shape shape = weights.shape();
  if (const auto* const matmul = node.op.as<MatMul>())
    return shape.rank() == 2 ? shape[matmul->transpose_b ? 1 : 0] : 0;
  return node.op.as<Conv>()->groups == 1 && weights.size() == shape[0] * shape.back() ? shape.back() : 0;
}

// The old output's, with -1 for the batch and `width` for the scores.
Shape output_shape(const Dims& old, int64_t width) {
  if (old.size() < 2) return {-1};
  Shape shape = Shape::filled(static_cast<int>(old.size()), 1);
  const auto scores =
      std::find_if(old.begin() + 1, old.end(), [](const Dim& dim) { return dim.is_number() && !dim.is(1); });
  shape[scores == old.end() ? shape.rank() - 1 : scores - old.begin()] = width;
  shape[0] = -1;
  return shape;
}

ValueId quantize_probabilities(Builder& b, ValueId x, DType dtype) {
  constexpr float kScale = 1.0F / 256;
  const int32_t zero = dtype == DType::kInt8 ? -128 : 0;
  const ValueId integers = b.add(Quantize{dtype}, {x, b.scalar(DType::kFloat32, kScale), b.scalar(dtype, zero)});
  b.set_quantization(integers, {{kScale}, {zero}});
  return integers;
}

}  // namespace

Backbone::Backbone(Graph graph, Graph plain) : graph_(std::move(graph)), plain_(std::move(plain)) {
  const Uses uses(plain_);
  const std::vector<bool> varies = values_that_vary(plain_);
  const Node* node = nullptr;
  for (ValueId id = plain_.outputs[0].value; id != kNoValue && uses.producer(id) != nullptr;) {
    node = uses.producer(id);
    feature_count_ = features_of(plain_, *node, varies);
    if (feature_count_ > 0) {
      layer_origin_ = node->origin;
      layer_operand_ = node->input(0);
      return;
    }
    id = operand_behind(*node, varies);
  }
  unsupported("a new head replaces a last layer that is dense or a 1x1 convolution, but ",
              node == nullptr ? "the model has no layers" : "the output comes from " + node->origin);
}

// The steps by which the last layer's operator prepares its operand, on the tensor that it takes in `graph_`.
ValueId Backbone::copy_from_plain(Builder& b, const Uses& uses, ValueId id) const {
  if (id == kNoValue) return id;
  const Value& value = plain_[id];
  if (value.constant || value.known) return value.constant ? b.constant(value.constant) : b.constant(value.known);
  if (const Node* const node = uses.producer(id); node != nullptr && node->origin == layer_origin_) {
    ValueIds operands = node->inputs;
    for (ValueId& operand : operands) operand = copy_from_plain(b, uses, operand);
    return b.add_node(node->op, operands)[id - node->output()];
  }
  for (const Node& node : graph_.nodes) {
    for (const ValueId operand : node.inputs) {
      if (node.origin != layer_origin_ || operand == kNoValue || b[operand].constant) continue;
      const bool is_from_outside = b.producer(operand) == nullptr || b.producer(operand)->origin != layer_origin_;
      if (is_from_outside && b[operand].name == value.name && b[operand].dtype() == value.dtype()) return operand;
    }
  }
  unsupported(layer_origin_, ": its operand can't be told from the layers before it");
}

ValueId Backbone::add_features(Builder& b) const {
  ValueId x = cast(b, copy_from_plain(b, Uses(plain_), layer_operand_), DType::kFloat32);
  std::vector<int64_t> places;  // A layer that comes before the average over them gives the same after it.
  for (int axis = 1; axis < b[x].rank() - 1; ++axis) {
    if (!b[x].dims()[axis].is(1)) places.push_back(axis);
  }
  if (!places.empty()) x = reduce(b, Reduce::Kind::kMean, x, places, false);
  return reshape(b, x, {-1, feature_count_});
}

Graph Backbone::finish(Builder&& b, ValueId output) const {
  Graph graph = std::move(b).finish();
  graph.inputs = graph_.inputs;
  graph.outputs = graph_.outputs;
  graph.outputs[0].value = output;
  return graph;
}

Graph Backbone::to_features() const {
  Builder b = reopened(graph_);
  const ValueId features = add_features(b);
  return finish(std::move(b), features);
}

Graph Backbone::with_head(const Tensor& weights, const Tensor& bias, bool classifies) const {
  const ValueId old = graph_.outputs[0].value;
  const DType dtype = graph_[old].dtype();
  const bool gives_bytes = classifies && size_of(dtype) == 1 && graph_[old].quantization != nullptr;
  Builder b = reopened(graph_);
  const ValueIds operands = {add_features(b), b.constant(weights), b.constant(bias)};
  b.name(operands[1], "head.weights");
  b.name(operands[2], "head.bias");
  ValueId y = b.add(MatMul{.transpose_b = true}, operands);
  if (gives_bytes || (classifies && follows_logits(plain_, plain_.outputs[0].value)))
    y = b.add(Softmax{.axis = 1}, {y});
  y = reshape(b, y, output_shape(graph_[old].dims(), bias.shape()[0]));
  y = gives_bytes ? quantize_probabilities(b, y, dtype) : cast(b, y, is_float(dtype) ? dtype : DType::kFloat32);
  return finish(std::move(b), y);
}

}  // namespace tercel::train
