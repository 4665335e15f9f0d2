#include "train/parameters.h"

#include <algorithm>
#include <map>

#include "ir/ops/layer_norm.h"
#include "passes/rewriter.h"

namespace tercel::train {
namespace {

using namespace ir;
using Role = Parameter::Role;

struct Operand {
  size_t index;
  Role role;
};

bool is_float_constant(const Graph& graph, ValueId id) {
  return id != kNoValue && graph[id].constant && graph[id].dtype() == DType::kFloat32 && graph[id].type.size() > 0;
}

// What is left of a batch normalisation that follows no convolution.
bool varies_along_one_axis(const Value& constant) {
  return std::ranges::count_if(constant.dims(), [](const Dim& dim) { return !dim.is(1); }) == 1;
}

std::vector<Operand> parameter_operands(const Graph& graph, const Node& node, bool follows_a_layer) {
  const auto constants_among = [&](std::vector<Operand> operands) {
    std::erase_if(operands, [&](Operand operand) { return !is_float_constant(graph, node.input(operand.index)); });
    return operands;
  };
  if (node.op.is<MatMul>() && is_float_constant(graph, node.input(0))) return {{0, Role::kWeights}};
  if (node.op.is<Conv, ConvTranspose, MatMul>()) return constants_among({{1, Role::kWeights}, {2, Role::kBias}});
  if (node.op.is<LayerNorm>()) return constants_among({{1, Role::kScale}, {2, Role::kBias}});
  const auto* const binary = node.op.as<Binary>();
  if (binary == nullptr || !is_float_constant(graph, node.input(1))) return {};
  if (binary->kind == BinaryKind::kPRelu) return {{1, Role::kSlope}};
  if (!follows_a_layer || !varies_along_one_axis(graph[node.input(1)])) return {};
  if (binary->kind == BinaryKind::kMul) return {{1, Role::kScale}};
  if (binary->kind == BinaryKind::kAdd) return {{1, Role::kBias}};
  return {};
}

// For each node, by its first result.
std::vector<std::vector<Operand>> parameter_operands(const Graph& graph) {
  std::vector<std::vector<Operand>> operands(graph.values.size());
  std::vector<bool> is_learned(graph.values.size());
  for (const Node& node : graph.nodes) {
    const bool follows = std::ranges::any_of(node.inputs, [&](ValueId id) { return id != kNoValue && is_learned[id]; });
    operands[node.output()] = parameter_operands(graph, node, follows);
    for (const ValueId id : node.outputs) is_learned[id] = follows || !operands[node.output()].empty();
  }
  return operands;
}

int64_t fan_in_of(const Graph& graph, const Node& node, size_t operand) {
  const Shape shape = graph[node.input(operand)].type.shape();
  const auto* const matmul = node.op.as<MatMul>();
  if (matmul == nullptr) return element_count(shape) / shape[0];
  return operand == 0 || matmul->transpose_b ? shape.back() : shape[shape.rank() - 2];
}

}  // namespace

std::vector<Parameter> parameters_of(const Graph& graph) {
  const std::vector<std::vector<Operand>> operands = parameter_operands(graph);
  std::vector<Parameter> parameters;
  std::vector<bool> is_listed(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const auto [index, role] : operands[node.output()]) {
      const ValueId id = node.input(index);
      if (is_listed[id]) continue;
      is_listed[id] = true;
      const int64_t fan_in = role == Role::kWeights ? fan_in_of(graph, node, index) : 1;
      parameters.push_back({id, role, fan_in, graph[id].name, node.origin});
    }
  }
  return parameters;
}

ValueIds values_of(const std::vector<Parameter>& parameters) {
  ValueIds values;
  for (const Parameter& parameter : parameters) values.push_back(parameter.value);
  return values;
}

Graph with_own_parameters(const Graph& graph, const std::function<bool(const Node&)>& is_trained) {
  const std::vector<std::vector<Operand>> operands = parameter_operands(graph);
  std::map<std::pair<ValueId, ValueId>, ValueId> copies;  // By the old value, and the weights or node that own it.
  passes::Rewriter r(graph);
  r.for_each_node([&](const Node& node) {
    const std::vector<Operand>& own = operands[node.output()];
    if (own.empty() || !is_trained(node)) return r.copy(node);
    const bool has_weights = own[0].role == Role::kWeights;
    const ValueId owner = has_weights ? node.input(own[0].index) : node.output();
    const auto copy = [&](ValueId old_value, const Constant::Ptr& contents) {
      const auto [place, is_new] = copies.try_emplace({old_value, owner});
      // Another object, since packed weights are told apart by their constants.
      if (is_new) place->second = r.constant(std::make_shared<const Constant>(*contents));
      return place->second;
    };

    ValueIds inputs = node.inputs;
    for (ValueId& id : inputs) id = r.mapped(id);
    for (const Operand operand : own) {
      inputs[operand.index] = copy(node.input(operand.index), graph[node.input(operand.index)].constant);
    }
    if (has_weights && own[0].index == 1 && node.input(2) == kNoValue) {
      inputs.resize(std::max<size_t>(inputs.size(), 3));
      inputs[2] =
          copy(kNoValue, Constant::stored(Tensor(DType::kFloat32, {graph[node.output()].dims().back().number()})));
    }
    return r.add_node(node.op, inputs);
  });
  return passes::remove_dead_code(std::move(r).finish());
}

void initialize(const Parameter& parameter, std::optional<double> stddev, Random& random, std::span<float> elements) {
  constexpr double kTruncatedStddev = 0.8796;  // What the cut leaves of 1.
  if (parameter.role != Role::kWeights) {
    std::ranges::fill(elements, parameter.role == Role::kBias ? 0.0F : parameter.role == Role::kScale ? 1.0F : 0.25F);
    return;
  }
  const double scale = stddev.value_or(std::sqrt(2 / static_cast<double>(parameter.fan_in)) / kTruncatedStddev);
  for (float& element : elements) element = static_cast<float>(scale * random.truncated_normal());
}

}  // namespace tercel::train
