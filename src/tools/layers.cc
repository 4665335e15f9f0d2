#include "tools/layers.h"

#include <algorithm>

#include "api/diagnostics.h"
#include "api/resized.h"
#include "base/dtype.h"
#include "base/text.h"
#include "ir/ops/linear.h"
#include "tools/compare.h"
#include "tools/scales.h"

namespace tercel::tools {
namespace {

using namespace ir;

// The values that are tensors of the file. Where it names none of an operator's, that is the last one.
std::set<ValueId> results_of_operators(const Graph& graph) {
  std::set<ValueId> results;
  std::set<std::string_view> covered;
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (graph[id].name.empty()) continue;
      results.insert(id);
      covered.insert(node.origin);
    }
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!node->origin.empty() && covered.insert(node->origin).second) results.insert(node->output());
  }
  return results;
}

bool follows_from_shapes(const Value& value) { return value.known || !value.partly_known.empty(); }

// Lists the layers, without their values, and makes them the graph's first outputs.
std::vector<Layer> expose_layers(Graph& graph) {
  const std::set<ValueId> results = results_of_operators(graph);
  std::vector<bool> varies(graph.values.size());
  for (const Port& port : graph.inputs) varies[port.value] = true;
  std::vector<std::set<size_t>> nearest(graph.values.size());

  std::vector<Layer> layers;
  std::vector<Port> ports;
  std::set<std::string_view> products;
  for (const Node& node : graph.nodes) {
    if (node.op.is<Conv, ConvTranspose, MatMul>()) products.insert(node.origin);
    std::set<size_t> sources;
    bool reads_inputs = false;
    for (const ValueId id : node.inputs) {
      if (id == kNoValue || !varies[id]) continue;
      reads_inputs = true;
      sources.insert(nearest[id].begin(), nearest[id].end());
    }
    for (const ValueId id : node.outputs) {
      varies[id] = reads_inputs && !follows_from_shapes(graph[id]);
      nearest[id] = sources;
      if (!varies[id] || !results.contains(id) || graph[id].dtype() == DType::kComplex64) continue;
      nearest[id] = {layers.size()};
      ports.push_back({text("layer_", layers.size()), id});
      layers.push_back({graph[id].name, node.origin, {}, sources, products.contains(node.origin)});
    }
  }
  graph.outputs.insert(graph.outputs.begin(), ports.begin(), ports.end());
  return layers;
}

}  // namespace

std::vector<Layer> run_layers(const Model& model, std::span<const Tensor> inputs) {
  formats::ModelFile file = model_file(model);
  file.signatures.clear();
  if (needs_resizing(file.main, inputs)) {
    std::vector<Dims> dims;
    for (const Tensor& input : inputs) dims.push_back(to_dims(input.shape()));
    file.main.graph = file.main.resizing->read(dims);
  }
  file.main.resizing = nullptr;
  std::vector<Layer> layers = expose_layers(file.main.graph);

  Session session(model_of(source_of(model), std::move(file)));
  const std::vector<Tensor>& results = session.run(inputs);
  std::optional<Scales> scales;
  for (size_t i = 0; i < layers.size(); ++i) {
    Layer& layer = layers[i];
    layer.values = results[i];
    layer.dtype = layer.values.dtype();
    if (!is_integer(layer.dtype)) continue;
    if (!scales) scales.emplace(model_file(model));
    layer.quantization = scales->of(layer.origin, layer.name);
    layer.values = real_values(layer.values, layer.quantization);
  }
  return layers;
}

void borrow_scales(std::span<Layer> layers, std::span<const Layer> lenders) {
  for (Layer& layer : layers) {
    if (!is_integer(layer.values.dtype()) || layer.name.empty()) continue;
    const auto lender = std::ranges::find(lenders, layer.name, &Layer::name);
    if (lender == lenders.end() || lender->dtype != layer.dtype || lender->quantization.scales.size() != 1) continue;
    layer.values = real_values(layer.values, lender->quantization);
  }
}

}  // namespace tercel::tools
