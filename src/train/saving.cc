#include "train/saving.h"

#include <algorithm>

#include "api/diagnostics.h"
#include "base/check.h"
#include "vision/stored_hints.h"

namespace tercel::train {
namespace {

// Passes don't keep what a port's integers stand for.
void keep_meanings(const ir::Graph& old, const std::vector<ir::Port>& old_ports, ir::Graph& graph,
                   const std::vector<ir::Port>& ports) {
  for (size_t i = 0; i < ports.size(); ++i) {
    const ir::Value& before = old[old_ports[i].value];
    ir::Value& now = graph.values[ports[i].value];
    if (!now.quantization && now.dtype() == before.dtype()) now.quantization = before.quantization;
  }
}

// False unless each is one of `old_ports`.
bool redirect(std::vector<ir::Port>& ports, const std::vector<ir::Port>& old_ports,
              const std::vector<ir::Port>& new_ports) {
  for (ir::Port& port : ports) {
    const auto found = std::ranges::find(old_ports, port.value, &ir::Port::value);
    if (found == old_ports.end()) return false;
    port.value = new_ports[found - old_ports.begin()].value;
  }
  return true;
}

// Those with a graph of their own would go on computing with the old weights.
void redirect_signatures(formats::ModelFile& file, const ir::Graph& graph, std::vector<std::string>& notes) {
  std::vector<formats::Entry> kept;
  for (formats::Entry& signature : file.signatures) {
    if (signature.graph_index == file.main.graph_index &&
        redirect(signature.graph.inputs, file.main.graph.inputs, graph.inputs) &&
        redirect(signature.graph.outputs, file.main.graph.outputs, graph.outputs)) {
      signature.graph.values = graph.values;
      signature.graph.nodes = graph.nodes;
      kept.push_back(std::move(signature));
    } else {
      notes.push_back(text("the signature ", in_quotes(signature.name), " isn't trained, and is left out"));
    }
  }
  file.signatures = std::move(kept);
}

vision::Properties hints_for(const Job& job, formats::ModelFile& file) {
  vision::Properties properties = vision::hints_as_properties(formats::Hints{vision::hints_of(file).inputs});
  const data::Dataset& dataset = job.dataset;
  if (!dataset.mean.empty()) vision::store_normalisation({dataset.mean, dataset.std}, properties);

  const std::vector<std::string> old_labels = labels_of(file);
  const bool keeps_classes = !job.options.from_scratch && !job.options.new_head && dataset.classes.empty();
  std::vector<std::string> labels = keeps_classes ? old_labels : dataset.classes;
  for (std::string& label : labels) label = printable(label);
  if (!labels.empty() || !old_labels.empty()) vision::store_labels(labels, properties);
  if (labels != old_labels || !job.options.image.mean.empty() || !job.options.image.std.empty())
    formats::drop_hints(file);
  return properties;
}

}  // namespace

std::vector<std::string> labels_of(const formats::ModelFile& file) {
  formats::About about = file.about;
  const vision::Properties packed = vision::hints_as_properties(file.hints);
  about.properties.insert(packed.begin(), packed.end());
  try {
    return vision::stored_labels(about);
  } catch (const Error&) {
    return {};  // They name nothing in a run either.
  }
}

formats::Written write_trained(const Job& job, formats::ModelFile file, ir::Graph graph) {
  std::vector<std::string> notes;
  keep_meanings(file.main.graph, file.main.graph.inputs, graph, graph.inputs);
  keep_meanings(file.main.graph, file.main.graph.outputs, graph, graph.outputs);
  redirect_signatures(file, graph, notes);
  file.main.graph = std::move(graph);
  formats::WriteOptions how{.format = job.format};
  how.properties = hints_for(job, file);
  formats::Written written =
      in_context(source_of(job.model), [&] { return formats::write_model(std::move(file), how); });
  written.notes.insert(written.notes.end(), notes.begin(), notes.end());
  return written;
}

}  // namespace tercel::train
