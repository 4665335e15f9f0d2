#include "formats/writing/expansions.h"

#include "ir/ops/control.h"
#include "ir/ops/detection.h"
#include "ir/ops/expect.h"
#include "ir/ops/fft.h"
#include "ir/ops/layer_norm.h"
#include "ir/ops/scatter.h"
#include "ir/ops/suppression.h"

namespace tercel::formats::writing {
namespace {

using namespace ir;

Results as_it_is(Builder& b, const Node& node) { return b.add_node(node.op, node.inputs); }

Results look_up(Builder& b, const Node& node) {
  const Term x(b, node.input(0));
  const Term places = x.to(DType::kInt32) - static_cast<double>(range_of(x.dtype()).low);
  return x.with(b.constant(node.op.as<Table>()->entries)).gather(places);
}

template <class Product>
bool is_on_integers(const Op& op) {
  return op.is<Product>() && op.as<Product>()->integers;
}

}  // namespace

Results spell_out(Builder& b, const Node& node) {
  const Op& op = node.op;
  const Term x(b, node.input(0));
  if (op.is<ChannelsFirst>()) return with_channels_last(as_it_is)(b, node);
  if (op.is<Scaled>()) return spell_scaled(b, node);
  if (op.is<BlockMove>()) return op.as<BlockMove>()->spell_out(b, x);
  if (op.is<Unary>()) return spell_unary(*op.as<Unary>(), x);
  if (op.is<Binary>()) return spell_binary(op.as<Binary>()->kind, x, x.with(node.input(1)));
  if (op.is<Quantize>()) return spell_quantize(b, node);
  if (op.is<Dequantize>()) return spell_dequantize(b, node);
  if (op.is<Table>()) return look_up(b, node);
  if (op.is<Expect>()) return x;  // No format has a check. What it would have stopped is up to the runtime.
  if (is_on_integers<Conv>(op) || is_on_integers<ConvTranspose>(op) || is_on_integers<MatMul>(op))
    return spell_integer_product(b, node);
  if (op.is<ConvTranspose>()) return spell_conv_transpose(b, node);
  if (op.is<Pool>()) return spell_pool(b, node);
  if (op.is<Gather>()) return spell_gather(b, node);
  if (op.is<GatherNd>()) return spell_gather_nd(b, node);
  if (op.is<ScatterNd>()) return spell_scatter(b, node);
  if (op.is<Pad>()) return spell_pad(b, node);
  if (op.is<Resize>()) return spell_resize(b, node);
  if (op.is<Softmax>()) return spell_softmax(b, node);
  if (op.is<LayerNorm>()) return spell_layer_norm(b, node);
  if (op.is<Lrn>()) return spell_lrn(b, node);
  if (op.is<Recurrent, RecurrentLayer>()) return spell_recurrent(b, node);
  if (op.is<Fft>()) return spell_fft(b, node);
  if (op.is<DetectBoxes>()) return spell_detection(b, node);
  if (op.is<NonMaxSuppression>()) return spell_suppression(b, node);
  unsupported("it has no ", op.describe());
}

Expansion computed_as(DType from, DType to) {
  return [=](Builder& b, const Node& node) {
    const std::vector<TensorType> types = node.op.infer(b.graph().operands(node.inputs));
    ValueIds operands = node.inputs;
    for (size_t i = node.op.is<Select>() ? 1 : 0; i < operands.size(); ++i) {
      if (operands[i] != kNoValue && b[operands[i]].dtype() == from) operands[i] = cast(b, operands[i], to);
    }
    ValueIds results = b.add_node(node.op, operands);
    for (size_t i = 0; i < results.size(); ++i) {
      // The maximum of no integers is not 0.
      const bool is_truth = node.op.is<Reduce>() && from == DType::kBool;
      results[i] =
          is_truth ? binary(b, BinaryKind::kLess, b.scalar(to, 0), results[i]) : cast(b, results[i], types[i].dtype);
    }
    return results;
  };
}

Results with_channels_first(Builder& b, const Node& node) {
  const ChannelsFirst outer{{}, node.op};
  ValueIds operands = node.inputs;
  for (size_t i = 0; i < outer.transposed_operands(); ++i) operands[i] = to_channels_first(b, operands[i]);
  return to_channels_last(b, b.add(outer, operands));
}

Expansion with_channels_last(const Expansion& expansion) {
  return [expansion](Builder& b, const Node& node) {
    const ChannelsFirst& outer = *node.op.as<ChannelsFirst>();
    Node inner{outer.op, node.inputs};
    for (size_t i = 0; i < outer.transposed_operands(); ++i) inner.inputs[i] = to_channels_last(b, inner.inputs[i]);
    return to_channels_first(b, expansion(b, inner).ids[0]);
  };
}

ValueIds inline_graph(Builder& b, const Graph& graph, const ValueIds& inputs) {
  ValueIds copies(graph.values.size(), kNoValue);
  const auto copy_of = [&](ValueId id) {
    if (id != kNoValue && copies[id] == kNoValue) b.name(copies[id] = b.constant(graph[id].constant), graph[id].name);
    return id == kNoValue ? kNoValue : copies[id];
  };
  for (size_t i = 0; i < inputs.size(); ++i) copies[graph.inputs[i].value] = inputs[i];
  for (const Node& node : graph.nodes) {
    ValueIds operands = node.inputs;
    for (ValueId& id : operands) id = copy_of(id);
    b.set_origin(node.origin);
    const ValueIds results = b.add_node(node.op, operands);
    for (size_t i = 0; i < results.size(); ++i)
      b.name(copies[node.outputs[i]] = results[i], graph[node.outputs[i]].name);
  }
  ValueIds outputs;
  for (const Port& port : graph.outputs) outputs.push_back(copy_of(port.value));
  return outputs;
}

}  // namespace tercel::formats::writing
