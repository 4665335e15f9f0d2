#include "quantize/scheme.h"

#include <numeric>

#include "ir/constant.h"
#include "ir/ops.h"

namespace tercel::quantizer {
namespace {

// Values that must have one scale.
class Groups {
 public:
  explicit Groups(size_t count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

  ValueId of(ValueId id) {
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }
  void join(ValueId a, ValueId b) { parents_[of(a)] = of(b); }

 private:
  ValueIds parents_;
};

// Integer kernels of sigmoid and tanh write steps of 1/256 and 1/128, whatever the data.
std::optional<Range> fixed_range(const Layer& layer) {
  const auto* unary = layer.node->op.as<ir::Unary>();
  if (unary != nullptr && unary->kind == UnaryKind::kSigmoid) return Range{0, 255.0F / 256};
  if (unary != nullptr && unary->kind == UnaryKind::kTanh) return Range{-1, 127.0F / 128};
  return std::nullopt;
}

Range range_of(const ir::Graph& graph, const Calibration& calibration, ValueId id) {
  if (!graph[id].constant) return calibration.ranges.at(id);
  Range range;
  range.include(graph[id].constant->load().values<float>());
  return range;
}

}  // namespace

Scheme make_scheme(const Network& network, const Calibration& calibration, const Selection& integer) {
  const ir::Graph& graph = network.graph();
  Groups groups(graph.values.size());
  std::map<ValueId, Range> needs;
  for (size_t i = 0; i < integer.size(); ++i) {
    if (!integer[i]) continue;
    const Layer& layer = network.layers()[i];
    const bool shares = layer.kind == Layer::Kind::kMove || layer.kind == Layer::Kind::kBlend;
    for (const ValueId operand : layer.operands()) {
      if (!needs.contains(operand)) needs[operand] = range_of(graph, calibration, operand);
      if (shares) groups.join(layer.result(), operand);
    }
    needs[layer.result()] = fixed_range(layer).value_or(shares ? Range{} : calibration.ranges.at(layer.result()));
  }

  std::map<ValueId, Range> shared;
  for (const auto& [id, range] : needs) shared[groups.of(id)].include(range);
  Scheme scheme{integer, {}, calibration.excesses};
  for (const auto& [id, range] : needs) scheme.activations[id] = int8_quantization(shared[groups.of(id)]);
  return scheme;
}

}  // namespace tercel::quantizer
