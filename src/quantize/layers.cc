#include "quantize/layers.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "ir/constant.h"
#include "ir/ops.h"
#include "passes/optimize.h"

namespace tercel::quantizer {
namespace {

using Kind = Layer::Kind;

bool is_finite_constant(const ir::Value& value) {
  if (!value.constant || value.dtype() != DType::kFloat32) return false;
  const Tensor tensor = value.constant->load();
  return tensor.size() > 0 && std::ranges::all_of(tensor.values<float>(), [](float x) { return std::isfinite(x); });
}

bool is_product(const ir::Graph& graph, const ir::Node& node) {
  if (!node.op.is<ir::Conv, ir::ConvTranspose, ir::MatMul>()) return false;
  if (node.op.is<ir::MatMul>() && graph[node.input(1)].rank() != 2) return false;
  return !graph[node.input(0)].constant && is_finite_constant(graph[node.input(1)]) &&
         (node.input(2) == ir::kNoValue || is_finite_constant(graph[node.input(2)]));
}

bool is_activation(UnaryKind kind) {
  using enum UnaryKind;
  constexpr std::array kKinds = {kClamp, kLeakyRelu, kElu,      kSigmoid,     kTanh,
                                 kSilu,  kGelu,      kGeluTanh, kHardSigmoid, kHardSwish};
  return std::ranges::find(kKinds, kind) != kKinds.end();
}

std::optional<Kind> kind_of(const ir::Graph& graph, const ir::Node& node) {
  const auto when = [](bool condition, Kind kind) { return condition ? std::optional(kind) : std::nullopt; };
  const ir::Op& op = node.op;
  if (const auto* unary = op.as<ir::Unary>()) return when(is_activation(unary->kind), Kind::kArithmetic);
  if (const auto* binary = op.as<ir::Binary>()) {
    using enum BinaryKind;
    return when(binary->kind == kAdd || binary->kind == kSub || binary->kind == kMul, Kind::kArithmetic);
  }
  if (const auto* reduce = op.as<ir::Reduce>()) return when(reduce->kind == ir::Reduce::Kind::kMean, Kind::kArithmetic);
  if (const auto* pool = op.as<ir::Pool>()) return pool->kind == ir::Pool::Kind::kMax ? Kind::kMove : Kind::kBlend;
  if (const auto* resize = op.as<ir::Resize>()) {
    return resize->mode == ir::Resize::Mode::kNearest ? Kind::kMove : Kind::kBlend;
  }
  if (op.is<ir::Concat>()) return Kind::kBlend;
  if (op.is<ir::Pad>()) return when(node.input(2) == ir::kNoValue || graph[node.input(2)].scalar() == 0.0, Kind::kMove);
  if (op.is<ir::Transpose, ir::Reshape, ir::Slice, ir::Gather>()) return Kind::kMove;
  return when(is_product(graph, node), Kind::kProduct);
}

const ir::Node* clamp_after(const ir::Uses& uses, const ir::Node& node) {
  const ir::Node* reader = uses.only_reader(node.output());
  const ir::Unary* unary = reader != nullptr ? reader->op.as<ir::Unary>() : nullptr;
  return unary != nullptr && unary->kind == UnaryKind::kClamp ? reader : nullptr;
}

std::vector<Layer> find_layers(const ir::Graph& graph) {
  const ir::Uses uses(graph);
  std::vector<bool> is_taken(graph.values.size());
  std::vector<Layer> layers;
  for (const ir::Node& node : graph.nodes) {
    if (node.outputs.size() != 1 || graph[node.output()].dtype() != DType::kFloat32 || is_taken[node.output()])
      continue;
    const std::optional<Kind> kind = kind_of(graph, node);
    if (!kind) continue;
    const bool takes_clamp = kind == Kind::kProduct || node.op.is<ir::Binary>();
    const Layer layer{*kind, &node, takes_clamp ? clamp_after(uses, node) : nullptr,
                      node.op.is<ir::Binary, ir::Concat>() ? node.inputs.size() : 1};
    const auto can_round = [&](ValueId id) { return !graph[id].constant || is_finite_constant(graph[id]); };
    if (!std::ranges::all_of(layer.operands(), can_round)) continue;
    is_taken[layer.result()] = true;
    layers.push_back(layer);
  }
  return layers;
}

std::vector<size_t> positions_among(const std::vector<ir::Port>& ports, const std::vector<ir::Port>& main) {
  std::vector<size_t> positions;
  for (const ir::Port& port : ports) {
    const auto found = std::ranges::find(main, port.value, &ir::Port::value);
    if (found == main.end()) unsupported("a signature with the port ", in_quotes(port.name), ", which its graph lacks");
    positions.push_back(found - main.begin());
  }
  return positions;
}

std::vector<ir::Port> ports_at(const std::vector<size_t>& positions, const std::vector<ir::Port>& main,
                               std::vector<ir::Port> named) {
  for (size_t i = 0; i < named.size(); ++i) named[i].value = main[positions[i]].value;
  return named;
}

}  // namespace

Network::Network(formats::ModelFile file) : file_(std::move(file)) {
  for (const formats::Entry& signature : file_.signatures) {
    Positions& positions = signatures_.emplace_back();
    if (signature.graph_index != file_.main.graph_index) continue;
    positions = {positions_among(signature.graph.inputs, graph().inputs),
                 positions_among(signature.graph.outputs, graph().outputs)};
  }
  file_.main.graph = passes::simplify(graph());
  file_.main.resizing = nullptr;

  layers_ = find_layers(graph());
  const Selection useful = between_products(Selection(layers_.size(), true));
  std::vector<Layer> kept;
  for (size_t i = 0; i < layers_.size(); ++i) {
    if (useful[i]) kept.push_back(layers_[i]);
  }
  layers_ = std::move(kept);
  if (layers_.empty()) {
    unsupported("there is nothing to calibrate: outside of branches, loops and recurrent cells, the model has no ",
                "float32 convolution or dense layer with constant weights");
  }
}

std::string Network::name_of(const Layer& layer) const {
  const std::string& name = graph()[layer.result()].name;
  return name.empty() ? layer.node->origin : printable(name);
}

Selection Network::between_products(Selection allowed) const {
  std::vector<bool> is_integer(graph().values.size());
  for (size_t i = 0; i < layers_.size(); ++i) {
    const auto is_ready = [&](ValueId id) { return is_integer[id] || graph()[id].constant; };
    if (layers_[i].kind != Kind::kProduct && !std::ranges::all_of(layers_[i].operands(), is_ready)) allowed[i] = false;
    is_integer[layers_[i].result()] = allowed[i];
  }
  std::vector<bool> is_wanted(graph().values.size());
  for (size_t i = layers_.size(); i-- > 0;) {
    if (layers_[i].kind != Kind::kProduct && !is_wanted[layers_[i].result()]) allowed[i] = false;
    if (!allowed[i]) continue;
    for (const ValueId operand : layers_[i].operands()) is_wanted[operand] = true;
  }
  return allowed;
}

bool Network::has_product(const Selection& selection) const {
  for (size_t i = 0; i < layers_.size(); ++i) {
    if (selection[i] && layers_[i].kind == Kind::kProduct) return true;
  }
  return false;
}

formats::ModelFile Network::with_graph(ir::Graph graph) const {
  formats::ModelFile file = file_;
  for (size_t i = 0; i < signatures_.size(); ++i) {
    if (file.signatures[i].graph_index != file.main.graph_index) continue;
    ir::Graph& own = file.signatures[i].graph;
    own = {graph.values, graph.nodes, ports_at(signatures_[i].inputs, graph.inputs, own.inputs),
           ports_at(signatures_[i].outputs, graph.outputs, own.outputs)};
  }
  file.main.graph = std::move(graph);
  return file;
}

}  // namespace tercel::quantizer
