#include "quantize/layer_errors.h"

#include <cmath>

#include "ir/compose.h"

namespace tercel::quantizer {
namespace {

// Summing within the graph lets the tensors of one layer take the place of another's.
ValueId sum_of_squares(ir::Builder& b, ValueId x) {
  const ValueId squares = ir::binary(b, BinaryKind::kMul, x, x);
  return ir::reduce(b, ir::Reduce::Kind::kSum, squares, identity_permutation(b[x].rank()), true);
}

double relative_rms(double noise, double signal) { return noise == 0 ? 0 : std::sqrt(noise / signal); }

std::string operation_of(const ir::Node& node) {
  const std::string description = node.op.describe();
  return description.substr(0, description.find(' '));
}

// Past an operator whose result's size depends on the data, two copies of a network can't be subtracted.
std::vector<bool> values_of_unsure_size(const ir::Graph& graph) {
  std::vector<bool> is_unsure(graph.values.size());
  for (const ir::Node& node : graph.nodes) {
    bool follows = node.op.is_dynamic();
    for (const ValueId input : node.inputs) follows = follows || (input != ir::kNoValue && is_unsure[input]);
    for (const ValueId output : node.outputs) is_unsure[output] = follows && !graph[output].type.is_static();
  }
  return is_unsure;
}

}  // namespace

std::vector<QuantizeReport::Layer> layer_errors(const Network& network, const Calibration& calibration,
                                                const Selection& integer, const Feed& feed) {
  const Scheme whole = make_scheme(network, calibration, calibration.usable);
  const Scheme chosen = make_scheme(network, calibration, integer);
  const std::vector<bool> is_unsure = values_of_unsure_size(network.graph());
  ir::Builder b;
  Copy exact(b, network, whole, Copy::Arithmetic::kFloat);
  Copy quantized(b, network, chosen, Copy::Arithmetic::kAsSchemeSays);

  std::vector<QuantizeReport::Layer> rows;
  ValueIds sums;  // Three for each row.
  for (size_t i = 0; i < integer.size(); ++i) {
    const Layer& layer = network.layers()[i];
    if (!calibration.usable[i] || layer.kind == Layer::Kind::kMove) continue;
    rows.push_back({network.name_of(layer), operation_of(*layer.node), integer[i]});
    const ValueId want = exact[layer.result()];
    const auto noise_of = [&](ValueId got) { return sum_of_squares(b, ir::binary(b, BinaryKind::kSub, got, want)); };
    sums.push_back(sum_of_squares(b, want));
    sums.push_back(noise_of(exact.add_integer(layer)));
    sums.push_back(is_unsure[layer.result()] ? b.scalar(DType::kFloat32, NAN) : noise_of(quantized[layer.result()]));
  }

  std::vector<double> totals(sums.size());
  const Model model = probe_model(std::move(b), network, sums, {&exact, &quantized});
  feed.run(model, "measuring layers", [&](std::span<const Tensor> tensors) {
    for (size_t i = 0; i < totals.size(); ++i) totals[i] += tensors[i].values<float>()[0];
  });
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].own_error = relative_rms(totals[3 * i + 1], totals[3 * i]);
    rows[i].accumulated_error = relative_rms(totals[3 * i + 2], totals[3 * i]);
  }
  return rows;
}

}  // namespace tercel::quantizer
