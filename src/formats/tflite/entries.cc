#include "formats/tflite/entries.h"

#include "base/check.h"
#include "formats/tflite/subgraph.h"
#include "ir/interpreter.h"

namespace tercel::formats::tflite {
namespace {

using Entries = std::map<uint32_t, Entry>;  // By subgraph.

void initialize_with(Reading& reading, const schema::Subgraph& subgraph) {
  reading.initializing = true;
  const Entry entry = read_entry(reading, subgraph);
  reading.initializing = false;
  if (!reading.refusals.empty()) return;
  require(entry.inputs().empty(), "its subgraph has inputs");
  std::vector<Tensor> state;
  for (const size_t variable : entry.state) state.push_back(reading.variables[variable].initial);
  const std::vector<Tensor> results = ir::interpret(entry.graph, state);
  for (size_t i = 0; i < state.size(); ++i)
    reading.variables.declare(entry.state[i], results[entry.outputs().size() + i]);
}

// Runs the subgraphs of CALL_ONCE, which give variables their first values.
void initialize(Reading& reading, const Entries& entries) {
  for (const auto& [index, entry] : entries) {
    for (const schema::Operator* op : items(reading.file.subgraph(index).operators())) {
      if (reading.file.kind_of(*op).code != schema::Builtin::CALL_ONCE) continue;
      in_context("CALL_ONCE", [&] {
        const schema::Subgraph& subgraph = *reading.file.callees_of(*op)[0];
        if (!reading.seen.contains(&subgraph)) initialize_with(reading, subgraph);
      });
    }
  }
}

// Opens the variables' dimensions that the entries may change, and tells whether there were any.
bool admit_results(const Entries& entries, Variables& variables) {
  bool opened = false;
  for (const auto& [index, entry] : entries) {
    for (size_t i = 0; i < entry.state.size(); ++i) {
      const ir::Port& port = entry.graph.outputs[entry.outputs().size() + i];
      opened = variables.admit(entry.state[i], entry.graph[port.value].type) || opened;
    }
  }
  return opened;
}

// The ports that a signature names, then those of the state. Nothing, if one of its tensors is not among `tensors`.
std::optional<std::vector<ir::Port>> rename(const std::vector<ir::Port>& ports,
                                            const flatbuffers::Vector<int32_t>& tensors,
                                            const flatbuffers::Vector<flatbuffers::Offset<schema::Alias>>& aliases) {
  std::map<int64_t, ir::ValueId> values;
  for (size_t i = 0; i < tensors.size(); ++i) values[tensors[i]] = ports[i].value;
  std::vector<ir::Port> renamed;
  for (const schema::Alias* alias : aliases) {
    const auto found = values.find(alias->tensor_index());
    if (found == values.end()) return std::nullopt;
    renamed.push_back({std::string(view(alias->name())), found->second});
  }
  renamed.insert(renamed.end(), ports.begin() + tensors.size(), ports.end());
  return renamed;
}

// Nothing if it doesn't fit its subgraph: tools that edit a graph often leave its signature as it was.
std::optional<Entry> as_signature(Entry entry, const schema::Subgraph& subgraph, const schema::Signature& signature) {
  auto inputs = rename(entry.graph.inputs, items(subgraph.inputs()), items(signature.inputs()));
  auto outputs = rename(entry.graph.outputs, items(subgraph.outputs()), items(signature.outputs()));
  if (!inputs || !outputs || inputs->size() != entry.graph.inputs.size()) return std::nullopt;
  std::set<ir::ValueId> fed;
  for (const ir::Port& port : *inputs) fed.insert(port.value);
  if (fed.size() != inputs->size()) return std::nullopt;
  entry.name = view(signature.key());
  entry.graph.inputs = *std::move(inputs);
  entry.graph.outputs = *std::move(outputs);
  return entry;
}

}  // namespace

void read_entries(const File& file, const ReadOptions& options, ModelFile& model) {
  Entries entries;
  entries.try_emplace(0);
  for (const schema::Signature* signature : file.signatures()) entries.try_emplace(signature->subgraph_index());

  Reading reading{.file = file, .options = options};
  initialize(reading, entries);
  do {
    for (auto& [index, entry] : entries) {
      entry = read_entry(reading, file.subgraph(index));
      entry.graph_index = index;
    }
    reading.refusals.throw_if_any();
  } while (admit_results(entries, reading.variables));

  for (const schema::Signature* signature : file.signatures()) {
    const schema::Subgraph& subgraph = file.subgraph(signature->subgraph_index());
    reading.count_work(subgraph);
    if (std::optional<Entry> entry = as_signature(entries[signature->subgraph_index()], subgraph, *signature)) {
      model.signatures.push_back(*std::move(entry));
    }
  }
  model.main = std::move(entries[0]);
  for (size_t i = 0; i < reading.variables.size(); ++i) model.initial_state.push_back(reading.variables[i].initial);
  for (const schema::Subgraph* subgraph : reading.seen) {
    for (const schema::Operator* op : items(subgraph->operators())) ++model.operator_counts[file.kind_of(*op).name()];
  }
}

}  // namespace tercel::formats::tflite
