#include "formats/tflite/writer/writer.h"

#include "formats/tflite/writer/nodes.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using namespace writing;
using enum schema::Builtin;

Handle variable_handle(NodeWriter& w, size_t variable) {
  const Handle handle = w.add(VAR_HANDLE, {}, {DType::kInt32},
                              schema::CreateVarHandleOptionsDirect(w.out, "", text("variable_", variable).c_str()));
  w.draft.tensors[handle].is_resource = true;
  return handle;
}

void assign(NodeWriter& w, Handle variable, Handle value) {
  w.subgraph->operators.push_back({ASSIGN_VARIABLE, {variable, value}});
}

// The subgraph that gives the variables their first values.
int32_t add_initializer(NodeWriter& w, const Program& program) {
  std::set<size_t> variables;
  for (const Entry& entry : program.graphs) variables.insert(entry.state.begin(), entry.state.end());
  if (variables.empty()) return 0;
  w.subgraph = &w.draft.subgraphs.emplace_back(DraftSubgraph{.name = "initialize"});
  for (const size_t variable : variables) {
    const Handle handle = variable_handle(w, variable);
    assign(w, handle, w.constant(program.source.initial_state[variable]));
  }
  return static_cast<int32_t>(w.draft.subgraphs.size() - 1);
}

Handle with_port_meaning(NodeWriter& w, Handle handle, const Value& value) {
  const bool has_one = value.quantization && value.quantization->scales.size() == 1;
  return has_one ? w.with_meaning(handle, value.dtype(), *value.quantization) : handle;
}

void write_entry(NodeWriter& w, const Entry& entry, int32_t initializer, bool is_main) {
  const Graph& graph = entry.graph;
  DraftSubgraph& subgraph = *w.subgraph;
  const auto name = [&](Handle handle, const Port& port) {
    is_main ? w.name_port(handle, port.name) : w.suggest_name(handle, port.name);
  };
  for (const Port& port : entry.inputs()) {
    name(subgraph.inputs.emplace_back(with_port_meaning(w, w.tensor(graph[port.value].type), graph[port.value])), port);
  }

  Handles inputs = subgraph.inputs;
  Handles variables;
  if (!entry.state.empty())
    subgraph.operators.push_back({CALL_ONCE, {}, {}, schema::CreateCallOnceOptions(w.out, initializer)});
  for (const size_t variable : entry.state) {
    const TensorType& type = graph[graph.inputs[inputs.size()].value].type;
    inputs.push_back(w.add(READ_VARIABLE, {variables.emplace_back(variable_handle(w, variable))}, type));
  }

  const Handles results = w.write(graph, inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    const Value& value = graph[graph.outputs[i].value];
    Handle y = w.held_as(results[i], value.dtype());
    if (i >= entry.outputs().size()) {
      assign(w, variables[i - entry.outputs().size()], y);
      continue;
    }
    if (!w.is_free(y)) y = w.copy_of(y);
    name(subgraph.outputs.emplace_back(with_port_meaning(w, y, value)), graph.outputs[i]);
  }
}

// What LiteRT's signature runner and its converter's users expect to find.
NamedEntry usual_signature(const Entry& entry) {
  NamedEntry signature{"serving_default"};
  for (const Port& port : entry.inputs()) signature.inputs.emplace_back(port.name, signature.inputs.size());
  for (const Port& port : entry.outputs()) signature.outputs.emplace_back(port.name, signature.outputs.size());
  return signature;
}

}  // namespace

Written write(const Program& program) {
  const bool is_circle = program.options.format == "circle";
  Draft draft;
  // Circle's runtimes widen float16 in every run.
  NodeWriter w(draft, is_circle && program.options.weights == WeightStorage::kLossless ? WeightStorage::kFloat32
                                                                                       : program.options.weights);
  for (const Entry& entry : program.graphs) draft.subgraphs.push_back({.name = entry.name});
  draft.subgraphs[0].name = program.source.about.graph_name.empty() ? "main" : program.source.about.graph_name;
  const int32_t initializer = add_initializer(w, program);
  for (size_t i = 0; i < program.graphs.size(); ++i) {
    w.subgraph = &draft.subgraphs[i];
    write_entry(w, program.graphs[i], initializer, i == 0);
  }
  w.throw_refusals(is_circle ? "Circle" : "TFLite");

  std::vector<NamedEntry> signatures = program.signatures;
  if (program.source.format != "tflite" && program.source.format != "circle")
    signatures.push_back(usual_signature(program.graphs[0]));
  return {draft.finish(program, signatures, w.unique_names(draft.tensors.size())), w.notes()};
}

}  // namespace tercel::formats::tflite
