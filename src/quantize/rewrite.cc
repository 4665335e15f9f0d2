#include "quantize/rewrite.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "formats/common/reals.h"
#include "quantize/weights.h"

namespace tercel::quantizer {
namespace {

using ir::kNoValue;

Tensor to_int8(const Tensor& reals, const Quantization& quantization) {
  Tensor integers(DType::kInt8, reals.shape());
  std::ranges::transform(reals.values<float>(), integers.mutable_values<int8_t>().begin(), [&](float real) {
    const int64_t steps = std::lround(real / quantization.scales[0]) + quantization.zero_points[0];
    return static_cast<int8_t>(std::clamp<int64_t>(steps, INT8_MIN, INT8_MAX));
  });
  return integers;
}

ValueId add_constant(ir::Builder& b, const Tensor& integers, const Quantization& quantization, std::string_view name) {
  const ValueId constant = b.constant(integers);
  b.name(constant, name);
  return formats::to_reals(b, constant, quantization);
}

}  // namespace

Copy::Copy(ir::Builder& b, const Network& network, const Scheme& scheme, Arithmetic arithmetic)
    : b_(b), graph_(network.graph()), scheme_(scheme), copies_(graph_.values.size(), kNoValue), rounded_(copies_) {
  add_inputs(b.graph().inputs.empty() ? 0 : network.file().main.inputs().size());
  std::map<const ir::Node*, const Layer*> integer_layers;
  for (size_t i = 0; i < scheme.integer.size() && arithmetic == Arithmetic::kAsSchemeSays; ++i) {
    if (scheme.integer[i]) integer_layers[network.layers()[i].node] = &network.layers()[i];
  }
  for (const ir::Node& node : graph_.nodes) {
    if (const auto found = integer_layers.find(&node); found != integer_layers.end()) {
      const ValueId result = found->second->result();
      copies_[result] = rounded_[result] = add_integer(*found->second);
    } else if (node.outputs.empty() || copies_[node.output()] == kNoValue) {  // Or it is such a layer's clamp.
      add_float(node);
    }
  }
}

ValueId Copy::operator[](ValueId id) {
  if (id == kNoValue) return kNoValue;
  if (copies_[id] == kNoValue) {
    copies_[id] = b_.constant(graph_[id].constant);
    b_.name(copies_[id], graph_[id].name);
  }
  return copies_[id];
}

void Copy::add_inputs(size_t shared_count) {
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    const auto& [name, id] = graph_.inputs[i];
    copies_[id] = i < shared_count ? b_.graph().inputs[i].value : b_.input(name, graph_[id].type);
    if (graph_[id].quantization) b_.set_quantization(copies_[id], *graph_[id].quantization);
  }
}

void Copy::add_float(const ir::Node& node) {
  ValueIds inputs;
  for (const ValueId input : node.inputs) inputs.push_back((*this)[input]);
  b_.set_origin(node.origin);
  const ValueIds results = b_.add_node(node.op, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    copies_[node.outputs[i]] = results[i];
    b_.name(results[i], graph_[node.outputs[i]].name);
  }
}

ValueId Copy::add_unrounded(const Layer& layer) {
  const ir::Node& node = *layer.node;
  b_.set_origin(node.origin);
  ValueIds inputs;
  for (const ValueId operand : layer.operands()) inputs.push_back(rounded(operand));
  if (layer.kind == Layer::Kind::kProduct) add_weights(layer, inputs);
  while (inputs.size() < node.inputs.size()) inputs.push_back((*this)[node.input(inputs.size())]);
  return b_.add(node.op, inputs);
}

ValueId Copy::add_integer(const Layer& layer) {
  ValueId result = add_unrounded(layer);
  if (layer.clamp != nullptr) result = b_.add(layer.clamp->op, {result});
  // The name goes to the integers, which are all that a format may keep. An output needs it for the floats.
  const bool is_output = std::ranges::count(graph_.outputs, layer.result(), &ir::Port::value) > 0;
  const std::string& name = graph_[layer.result()].name;
  result = add_rounding(result, layer.result(), is_output ? "" : name);
  if (is_output) b_.name(result, name);
  return result;
}

ValueId Copy::rounded(ValueId id) {
  if (rounded_[id] != kNoValue) return rounded_[id];
  if (!graph_[id].constant) return rounded_[id] = add_rounding((*this)[id], id, "");
  const Quantization& quantization = scheme_.activations.at(id);
  const Tensor integers = to_int8(graph_[id].constant->load(), quantization);
  return rounded_[id] = add_constant(b_, integers, quantization, graph_[id].name);
}

ValueId Copy::add_rounding(ValueId reals, ValueId id, std::string_view name) {
  const Quantization& quantization = scheme_.activations.at(id);
  const ValueId integers = formats::to_integers(b_, reals, DType::kInt8, quantization);
  b_.name(integers, name);
  return formats::to_reals(b_, integers, quantization);
}

void Copy::add_weights(const Layer& layer, ValueIds& inputs) {
  const ir::Node& node = *layer.node;
  const Tensor weights = graph_[node.input(1)].constant->load();
  const auto* matmul = node.op.as<ir::MatMul>();
  const int axis = matmul != nullptr && !matmul->transpose_b ? 1 : 0;

  const ir::Value* const old_bias = node.input(2) != kNoValue ? &graph_[node.input(2)] : nullptr;
  std::vector<float> bias(weights.shape()[axis]);
  if (old_bias != nullptr) bias = to_vector<float>(old_bias->constant->load());
  if (const auto excess = scheme_.excesses.find(layer.result()); excess != scheme_.excesses.end()) {
    std::ranges::transform(bias, excess->second, bias.begin(), std::minus());
  }

  const IntegerWeights filters = quantize_filters(weights, axis, bias, scheme_.activations.at(node.input(0)).scales[0]);
  inputs.push_back(add_constant(b_, filters.weights, filters.weight_quantization, graph_[node.input(1)].name));
  inputs.push_back(
      add_constant(b_, filters.bias, filters.bias_quantization, old_bias != nullptr ? old_bias->name : ""));
}

ir::Graph quantized_graph(const Network& network, const Scheme& scheme) {
  ir::Builder b;
  Copy copy(b, network, scheme, Copy::Arithmetic::kAsSchemeSays);
  for (const ir::Port& port : network.graph().outputs) b.output(port.name, copy[port.value]);
  return std::move(b).finish();
}

}  // namespace tercel::quantizer
