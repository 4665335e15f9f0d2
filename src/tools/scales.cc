#include "tools/scales.h"

#include <algorithm>

#include "base/check.h"
#include "ir/ops/pool.h"
#include "ir/ops/quantized.h"

namespace tercel::tools {
namespace {

using namespace ir;

// Of a Quantize or Dequantize that has one scale. One that only rounds or casts says nothing.
Quantization affine_of(const Graph& graph, const Node& node) {
  const std::optional<double> scale = graph[node.input(1)].scalar();
  const std::optional<double> zero = node.input(2) == kNoValue ? 0.0 : graph[node.input(2)].scalar();
  if (!scale || !zero || (*scale == 1 && *zero == 0)) return {};
  return {{static_cast<float>(*scale)}, {static_cast<int32_t>(*zero)}};
}

bool keeps_scale(const Graph& graph, const Node& node) {
  return node.input(0) != kNoValue && graph[node.input(0)].dtype() == graph[node.output()].dtype() &&
         (node.op.moves_operand(0) || node.op.is<Pool>());
}

std::vector<Quantization> scales_of_values(const Graph& graph) {
  std::vector<Quantization> scales;
  for (const Value& value : graph.values) scales.push_back(value.quantization ? *value.quantization : Quantization{});
  const auto offer = [&](ValueId id, const Quantization& quantization) {
    if (scales[id].scales.empty() && quantization.scales.size() == 1) scales[id] = quantization;
  };
  for (const Node& node : graph.nodes) {
    if (node.op.is<Quantize>()) offer(node.output(), affine_of(graph, node));
    if (node.op.is<Dequantize>()) offer(node.input(0), affine_of(graph, node));
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (keeps_scale(graph, *node)) offer(node->input(0), scales[node->output()]);
  }
  for (const Node& node : graph.nodes) {
    if (keeps_scale(graph, node)) offer(node.output(), scales[node.input(0)]);
  }
  return scales;
}

// Read for writing, each quantized operator stands between Dequantize and Quantize. That graph is never run.
Graph graph_with_scales(const formats::ModelFile& file) {
  formats::ReadOptions options = file.options;
  options.written_as = "onnx";
  try {
    formats::ModelFile again = formats::read_model(file.contents, options);
    const auto signature = std::ranges::find(again.signatures, file.main.name, &formats::Entry::name);
    return std::move(signature != again.signatures.end() ? signature->graph : again.main.graph);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
    return file.main.graph;
  }
}

}  // namespace

Scales::Scales(const formats::ModelFile& file) {
  const Graph graph = graph_with_scales(file);
  const std::vector<Quantization> scales = scales_of_values(graph);
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (scales[id].scales.empty()) continue;
      by_origin_and_name_[{node.origin, graph[id].name}] = scales[id];
      if (!graph[id].name.empty()) by_name_[graph[id].name] = scales[id];
    }
  }
}

Quantization Scales::of(const std::string& origin, const std::string& name) const {
  const auto exact = by_origin_and_name_.find({origin, name});
  if (exact != by_origin_and_name_.end()) return exact->second;
  const auto named = by_name_.find(name);
  return named != by_name_.end() ? named->second : Quantization{};
}

}  // namespace tercel::tools
