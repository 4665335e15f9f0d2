#include "formats/writing/expansions.h"
#include "formats/writing/write.h"
#include "passes/reordered.h"

namespace tercel::formats {
namespace {

using namespace ir;

constexpr int kImageRank = 4;
constexpr int64_t kUnknown = -1;

// For each image of the graph, the axis that the operators on images take for its channels.
std::vector<int64_t> channel_axes(const Graph& graph) {
  std::vector<int64_t> axes(graph.values.size(), kUnknown);
  const auto set = [&](ValueId id, int64_t axis) {
    if (id != kNoValue && graph[id].rank() == kImageRank && axes[id] == kUnknown) axes[id] = axis;
  };
  const auto spread = [&](const Node& node) {
    const ValueId result = node.output();
    if (node.op.is<Conv, ConvTranspose, Pool, Lrn>()) {
      set(node.input(0), kImageRank - 1);
      set(result, kImageRank - 1);
    } else if (const auto* const transpose = node.op.as<Transpose>()) {
      if (axes[result] != kUnknown) set(node.input(0), transpose->permutation[axes[result]]);
      if (axes[node.input(0)] != kUnknown)
        set(result, inverse_permutation(transpose->permutation)[axes[node.input(0)]]);
    } else {
      for (const ValueId id : std::span(node.inputs).first(passes::aligned_operands(graph, node))) {
        set(result, axes[id]);
        set(id, axes[result]);
      }
    }
  };
  std::ranges::for_each(graph.nodes, spread);
  std::for_each(graph.nodes.rbegin(), graph.nodes.rend(), spread);
  return axes;
}

}  // namespace

MovedPorts move_channels(ModelFile& model, bool to_last) {
  const Graph& graph = model.main.graph;
  const std::vector<int64_t> axes = channel_axes(graph);
  const bool is_usually_last = model.format == "tflite" || model.format == "circle";
  const auto moves = [&](const Port& port) {
    const int64_t axis = axes[port.value] != kUnknown ? axes[port.value] : is_usually_last ? kImageRank - 1 : 1;
    return graph[port.value].rank() == kImageRank && axis == (to_last ? 1 : kImageRank - 1);
  };
  const Shape order = to_last ? channels_last_order(kImageRank) : inverse_permutation(channels_last_order(kImageRank));

  Builder b;
  const auto keep_meaning = [&](const Port& port, ValueId id, bool is_moved) {
    if (!graph[port.value].quantization) return id;
    Quantization meaning = *graph[port.value].quantization;
    if (is_moved) meaning.axis = static_cast<int>(inverse_permutation(order)[meaning.axis]);
    b.set_quantization(id, std::move(meaning));
    return id;
  };
  MovedPorts moved;
  ValueIds inputs;
  for (const Port& port : graph.inputs) {
    const bool is_moved = inputs.size() < model.main.inputs().size() && moved.inputs.emplace_back(moves(port));
    const TensorType& type = graph[port.value].type;
    const ValueId x =
        keep_meaning(port, b.input(port.name, is_moved ? type.with_dims(permute(type.dims, order)) : type), is_moved);
    inputs.push_back(is_moved ? transpose(b, x, inverse_permutation(order)) : x);
  }
  const ValueIds outputs = writing::inline_graph(b, graph, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = graph.outputs[i];
    const bool is_moved = i < model.main.outputs().size() && moved.outputs.emplace_back(moves(port));
    b.output(port.name, keep_meaning(port, is_moved ? transpose(b, outputs[i], order) : outputs[i], is_moved));
  }
  model.main.graph = std::move(b).finish();
  model.signatures.clear();
  return moved;
}

}  // namespace tercel::formats
