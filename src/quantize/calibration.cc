#include "quantize/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/check.h"
#include "base/dtype.h"
#include "ir/compose.h"

namespace tercel::quantizer {
namespace {

// The layers' operands and results, and the float inputs.
ValueIds values_to_watch(const Network& network) {
  const ir::Graph& graph = network.graph();
  std::set<ValueId> values;
  for (const Layer& layer : network.layers()) {
    values.insert(layer.operands().begin(), layer.operands().end());
    values.insert(layer.result());
  }
  for (const ir::Port& port : network.file().main.inputs()) values.insert(port.value);
  std::erase_if(values, [&](ValueId id) { return graph[id].constant || graph[id].dtype() != DType::kFloat32; });
  return {values.begin(), values.end()};
}

Model model_showing(const Network& network, const ValueIds& values) {
  ir::Builder b;
  const Scheme none;
  Copy copy(b, network, none, Copy::Arithmetic::kFloat);
  ValueIds outputs;
  for (const ValueId id : values) outputs.push_back(copy[id]);
  return probe_model(std::move(b), network, outputs, {&copy});
}

void refuse_if_input(const Network& network, ValueId id) {
  for (const ir::Port& port : network.file().main.inputs()) {
    if (port.value != id) continue;
    fail(ErrorKind::kInvalidInput, "expected finite numbers for the input ", in_quotes(port.name),
         ", got NaN or infinity");
  }
}

void find_ranges(const Network& network, const Feed& feed, Ranges method, Calibration& calibration) {
  const ValueIds values = values_to_watch(network);
  const Model model = model_showing(network, values);
  std::set<ValueId> unbounded;
  feed.run(model, "finding ranges", [&](std::span<const Tensor> tensors) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (calibration.ranges[values[i]].include(tensors[i].values<float>())) continue;
      refuse_if_input(network, values[i]);
      unbounded.insert(values[i]);
    }
  });
  for (const ValueId id : unbounded) calibration.ranges[id] = {};
  for (const Layer& layer : network.layers()) {
    const auto is_unbounded = [&](ValueId id) { return unbounded.contains(id); };
    calibration.usable.push_back(!is_unbounded(layer.result()) && std::ranges::none_of(layer.operands(), is_unbounded));
  }
  calibration.usable = network.between_products(calibration.usable);
  if (!network.has_product(calibration.usable)) {
    fail(ErrorKind::kInvalidInput, "no layer can be integer: on these samples, each has NaN or infinite values");
  }
  if (method == Ranges::kMinMax) return;

  std::vector<Histogram> histograms;
  for (const ValueId id : values) histograms.emplace_back(calibration.ranges[id]);
  feed.run(model, "narrowing ranges", [&](std::span<const Tensor> tensors) {
    for (size_t i = 0; i < values.size(); ++i) histograms[i].add(tensors[i].values<float>());
  });
  for (size_t i = 0; i < values.size(); ++i) calibration.ranges[values[i]] = histograms[i].range(method);
}

// Each product is judged on the float model's operands, so that one pass serves them all.
void find_excesses(const Network& network, const Feed& feed, Calibration& calibration) {
  const Scheme scheme = make_scheme(network, calibration, calibration.usable);
  ir::Builder b;
  Copy exact(b, network, scheme, Copy::Arithmetic::kFloat);
  ValueIds results;
  ValueIds means;
  for (size_t i = 0; i < scheme.integer.size(); ++i) {
    const Layer& layer = network.layers()[i];
    if (!scheme.integer[i] || layer.kind != Layer::Kind::kProduct) continue;
    const ValueId excess = ir::binary(b, BinaryKind::kSub, exact.add_unrounded(layer), exact[layer.node->output()]);
    means.push_back(ir::reduce(b, ir::Reduce::Kind::kMean, excess, identity_permutation(b[excess].rank() - 1), true));
    results.push_back(layer.result());
  }
  const auto count = static_cast<float>(feed.samples.count);
  feed.run(probe_model(std::move(b), network, means, {&exact}), "correcting biases",
           [&](std::span<const Tensor> tensors) {
             for (size_t i = 0; i < results.size(); ++i) {
               const std::span<const float> mean = tensors[i].values<float>();
               std::vector<float>& excess = calibration.excesses[results[i]];
               excess.resize(mean.size());
               // The mean of an empty result is NaN.
               for (size_t c = 0; c < mean.size(); ++c) excess[c] += std::isfinite(mean[c]) ? mean[c] / count : 0;
             }
           });
}

}  // namespace

Calibration calibrate(const Network& network, const Feed& feed, Ranges method, bool correct_biases) {
  Calibration calibration;
  find_ranges(network, feed, method, calibration);
  if (correct_biases) find_excesses(network, feed, calibration);
  return calibration;
}

}  // namespace tercel::quantizer
