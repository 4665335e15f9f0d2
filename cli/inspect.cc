#include <algorithm>
#include <set>

#include "base/text.h"
#include "commands.h"
#include "json.h"
#include "print.h"
#include "shapes.h"
#include "tercel/draw.h"

namespace tercel::cli {
namespace {

Json quantization_json(const Quantization& quantization) {
  return {{"scales", quantization.scales}, {"zero_points", quantization.zero_points}, {"axis", quantization.axis}};
}

std::string quantization_text(const Quantization& quantization) {
  const size_t count = quantization.scales.size();
  if (count == 1) return text("scale ", quantization.scales[0], ", zero point ", quantization.zero_points[0]);
  return count == 0 ? "" : text(count, " scales along axis ", quantization.axis);
}

Json ports_json(const std::vector<TensorInfo>& ports) {
  Json list = Json::array();
  for (const TensorInfo& port : ports) {
    Json shape = Json::array();
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      const std::string& name = port.dimension_names[axis];
      shape.push_back(port.shape[axis] != TensorInfo::kOpen ? Json(port.shape[axis])
                      : name.empty()                        ? Json()
                                                            : Json(name));
    }
    list.push_back({{"name", port.name}, {"dtype", name_of(port.dtype)}, {"shape", shape}});
    if (!port.quantization.scales.empty()) list.back()["quantization"] = quantization_json(port.quantization);
  }
  return list;
}

Json cost_json(const InputShapes& shapes, const Footprint& cost) {
  return {{"input_shapes", shapes},
          {"multiply_adds", cost.multiply_adds},
          {"weight_bytes", cost.weight_bytes},
          {"arena_bytes", cost.arena_bytes},
          {"complete", cost.complete}};
}

std::string ports_table(const std::vector<TensorInfo>& ports) {
  Table rows;
  for (const TensorInfo& port : ports)
    rows.push_back({printable(port.name), type_text(port), quantization_text(port.quantization)});
  return table_text(rows, "<<<");
}

Json signatures_json(const Model& model) {
  Json list = Json::array();
  for (const Signature& signature : model.signatures()) {
    list.push_back({{"name", signature.name},
                    {"inputs", ports_json(signature.inputs)},
                    {"outputs", ports_json(signature.outputs)}});
  }
  return list;
}

std::string signatures_section(const Model& model) {
  Table rows;
  for (const Signature& signature : model.signatures()) {
    rows.push_back(
        {signature.name, text("(", ports_text(signature.inputs), ") -> (", ports_text(signature.outputs), ")")});
  }
  return rows.empty() ? "" : text("Signatures\n", table_text(rows, "<<"), "\n");
}

struct StateSize {
  int64_t tensors = 0;
  int64_t bytes = 0;
};

StateSize state_size(const Model& model) {
  const formats::ModelFile& file = model_file(model);
  std::set<size_t> used(file.main.state.begin(), file.main.state.end());
  for (const formats::Entry& entry : file.signatures) used.insert(entry.state.begin(), entry.state.end());
  StateSize size{.tensors = std::ssize(used)};
  for (const size_t index : used) size.bytes += static_cast<int64_t>(file.initial_state[index].byte_size());
  return size;
}

std::string state_section(const StateSize& size) {
  const Table rows = {{"tensors", to_text(size.tensors)}, {"size", bytes_text(size.bytes)}};
  return size.tensors == 0 ? "" : text("State\n", table_text(rows, "<<"), "\n");
}

std::string operators_section(const Model& model) {
  std::vector<std::pair<std::string, int64_t>> counts(model.operator_counts().begin(), model.operator_counts().end());
  std::stable_sort(counts.begin(), counts.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  Table rows;
  int64_t total = 0;
  for (const auto& [name, count] : counts) {
    rows.push_back({printable(name), to_text(count)});
    total += count;
  }
  return text("Operators (", total, ")\n", table_text(rows, "<>"));
}

std::string cost_section(const Model& model, const std::vector<TensorInfo>& inputs) {
  const std::optional<InputShapes> shapes = shapes_of(inputs);
  if (!shapes) return text("Cost\n  unknown: ", open_shapes_advice(inputs), "\n");
  const Footprint cost = footprint(model, *shapes);
  const Table rows = {{"multiply-adds", count_text(cost.multiply_adds)},
                      {"weights", bytes_text(cost.weight_bytes)},
                      {"arena", bytes_text(cost.arena_bytes)}};
  return text("Cost", shapes_of(model.inputs()) ? "" : " for " + ports_text(inputs),
              cost.complete ? "" : " (without the steps whose sizes depend on data)", "\n", table_text(rows, "<<"));
}

}  // namespace

void inspect(const InspectOptions& options) {
  if (!options.graph.empty()) return draw_graph(options.model, options.graph);
  const Model model = Model::load(options.model);
  if (!options.ir.empty()) {
    return print(graph_text(model, options.ir == "read" ? GraphStage::kAsRead : GraphStage::kOptimized));
  }

  const std::vector<TensorInfo> inputs = bind_shapes(model, options.shapes);
  const StateSize state = state_size(model);
  if (options.json) {
    const std::optional<InputShapes> shapes = shapes_of(inputs);
    print_json({{"format", model.format()},
                {"inputs", ports_json(model.inputs())},
                {"outputs", ports_json(model.outputs())},
                {"signatures", signatures_json(model)},
                {"state", {{"tensors", state.tensors}, {"bytes", state.bytes}}},
                {"operator_counts", model.operator_counts()},
                {"cost", shapes ? cost_json(*shapes, footprint(model, *shapes)) : Json()}});
  } else {
    print(text(printable(options.model), ": ", model.format(), "\n\nInputs\n", ports_table(model.inputs()),
               "\nOutputs\n", ports_table(model.outputs()), "\n", signatures_section(model), state_section(state),
               operators_section(model), "\n", cost_section(model, inputs)));
  }
}

}  // namespace tercel::cli
