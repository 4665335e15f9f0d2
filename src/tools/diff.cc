#include "tools/diff.h"

#include <algorithm>

#include "api/diagnostics.h"
#include "api/model_impl.h"
#include "api/seeded.h"
#include "tools/compare.h"
#include "tools/pairing.h"

namespace tercel::tools {
namespace {

using Ports = std::vector<TensorInfo>;
// Indices into the ports of two models.
using PortPairs = std::vector<std::pair<size_t, size_t>>;

// By position if there are as many and their names differ, and else by name.
PortPairs pair_ports(const Ports& a, const Ports& b) {
  PortPairs pairs;
  for (size_t i = 0; i < a.size(); ++i) {
    const auto namesake = std::ranges::find(b, a[i].name, &TensorInfo::name);
    if (namesake != b.end()) pairs.emplace_back(i, namesake - b.begin());
  }
  if (a.size() != b.size() || pairs.size() == a.size()) return pairs;
  pairs.clear();
  for (size_t i = 0; i < a.size(); ++i) pairs.emplace_back(i, i);
  return pairs;
}

std::string names_text(const Ports& ports) {
  std::vector<std::string> names;
  for (const TensorInfo& port : ports) names.push_back(in_quotes(port.name));
  return "{" + join(names, ", ") + "}";
}

std::vector<Tensor> adapted_inputs(const std::vector<Tensor>& inputs, const Model& from, const Model& to) {
  std::vector<Tensor> result(inputs.size());
  for (const auto& [i, j] : pair_ports(from.inputs(), to.inputs())) {
    result[j] = adapted(inputs[i], from.inputs()[i], to.inputs()[j]);
  }
  return result;
}

// The first input that has an open dimension from `axis` on.
const TensorInfo* open_input(const Model& model, size_t axis) {
  for (const TensorInfo& input : model.inputs()) {
    const auto sizes = std::span(input.shape).subspan(std::min(axis, input.shape.size()));
    if (std::ranges::count(sizes, TensorInfo::kOpen) > 0) return &input;
  }
  return nullptr;
}

// For `a`, in the sizes of the model that fixes them.
std::vector<Tensor> made_inputs(const Model& a, const Model& b) {
  const auto seeded = [](const Model& model) { return seeded_inputs(model, default_shapes(model, 1)); };
  for (const size_t axis : {0, 1}) {
    if (open_input(a, axis) == nullptr) return seeded(a);
    if (open_input(b, axis) == nullptr) return adapted_inputs(seeded(b), b, a);
  }
  fail(ErrorKind::kInvalidInput, source_of(a), ": the input ", in_quotes(open_input(a, 1)->name),
       " has open dimensions, so inputs or their shapes must be given");
}

// Integers of one type of which only one model gives the scales stand for the same.
const Quantization& scales_of(const TensorInfo& port, const TensorInfo& other) {
  return port.quantization.scales.empty() && port.dtype == other.dtype ? other.quantization : port.quantization;
}

Difference compare_outputs(const Model& a, const std::vector<Tensor>& of_a, const Model& b,
                           const std::vector<Tensor>& of_b, double tolerance) {
  Difference difference{.same = of_a.size() == of_b.size()};
  if (!difference.same) {
    difference.notes.push_back(text(source_of(a), " has the outputs ", names_text(a.outputs()), ", but ", source_of(b),
                                    " has ", names_text(b.outputs())));
  }
  for (const auto& [i, j] : pair_ports(a.outputs(), b.outputs())) {
    const TensorInfo& port_a = a.outputs()[i];
    const TensorInfo& port_b = b.outputs()[j];
    const Tensor want = real_values(of_a[i], scales_of(port_a, port_b));
    const Tensor reals = real_values(of_b[j], scales_of(port_b, port_a));
    const TensorInfo layout{.dtype = reals.dtype(), .shape = {want.shape().begin(), want.shape().end()}};
    const Tensor got = adapted(reals, layout, layout);
    if (!std::ranges::equal(got.shape(), want.shape())) {
      difference.notes.push_back(text("the output ", in_quotes(port_a.name), " has the shape ", want.shape(), " in ",
                                      source_of(a), ", but ", got.shape(), " in ", source_of(b)));
    }
    const double error = relative_error(got, want);
    difference.outputs.push_back({.name_a = port_a.name, .name_b = port_b.name, .error = error});
    difference.same = difference.same && error <= tolerance;
  }
  return difference;
}

void compare_layers(std::vector<Layer> a, std::vector<Layer> b, double tolerance, Difference& result) {
  borrow_scales(a, b);
  borrow_scales(b, a);
  for (const auto& [i, j, error] : pair_layers(a, b, tolerance)) {
    result.layers.push_back({a[i].name, b[j].name, a[i].origin, b[j].origin, error});
    if (error > tolerance && !result.first_divergence) result.first_divergence = result.layers.back();
  }
}

}  // namespace

Difference diff(const Model& a, const Model& b, const DiffOptions& options, Depth depth) {
  if (!(options.tolerance >= 0)) {
    fail(ErrorKind::kInvalidInput, "expected a tolerance of at least 0, got ", options.tolerance);
  }
  if (a.inputs().size() != b.inputs().size()) {
    fail(ErrorKind::kInvalidInput, source_of(a), " takes the inputs ", names_text(a.inputs()), ", but ", source_of(b),
         " takes ", names_text(b.inputs()));
  }
  const std::vector<Tensor> for_a = options.inputs.empty() ? made_inputs(a, b) : options.inputs;
  // The outputs come from runs of their own, since showing the layers keeps operators from being fused.
  const std::vector<Tensor> of_a = Session(a).run(for_a);
  const std::vector<Tensor> for_b = adapted_inputs(for_a, a, b);
  const std::vector<Tensor> of_b = Session(b).run(for_b);
  Difference difference = compare_outputs(a, of_a, b, of_b, options.tolerance);
  if (depth == Depth::kOutputs) return difference;
  try {
    guarded("", [&] { compare_layers(run_layers(a, for_a), run_layers(b, for_b), options.tolerance, difference); });
  } catch (const Error& error) {
    difference.notes.push_back(text("the layers couldn't be compared: ", error.what()));
  }
  return difference;
}

void select_signature(Model& a, Model& b, const std::string& signature) {
  const bool b_has_some = !b.signatures().empty();
  if (!a.signatures().empty() || !b_has_some) a = with_signature(a, signature);
  if (b_has_some) b = with_signature(b, signature);
}

}  // namespace tercel::tools

namespace tercel {

Difference diff(const std::filesystem::path& a, const std::filesystem::path& b, const DiffOptions& options) {
  Model model_a = Model::load(a);
  Model model_b = Model::load(b);
  if (options.signature) tools::select_signature(model_a, model_b, *options.signature);
  return guarded("", [&] { return tools::diff(model_a, model_b, options, tools::Depth::kLayers); });
}

}  // namespace tercel
