#include "formats/tflite/reader.h"

#include "formats/tflite/metadata.h"
#include "formats/tflite/subgraph.h"

namespace tercel::formats::tflite {
namespace {

constexpr size_t kHeaderSize = 8;  // The root table's offset, then the identifier.

// Opens the variables' dimensions that the entry may change, and tells whether there were any.
bool admit_results(const Entry& entry, Variables& variables) {
  bool opened = false;
  for (size_t i = 0; i < entry.state.size(); ++i) {
    const ir::Port& port = entry.graph.outputs[entry.outputs().size() + i];
    opened = variables.admit(entry.state[i], entry.graph[port.value].type) || opened;
  }
  return opened;
}

// Tells whether the entries are final: their variables come out in the types in which they go in.
bool read_entries(Reading& reading, ModelFile& model) {
  model.main = read_entry(reading, reading.file.main_subgraph());
  reading.refusals.throw_if_any();
  return !admit_results(model.main, reading.variables);
}

}  // namespace

bool looks_like_model(std::span<const std::byte> bytes) {
  return bytes.size() >= kHeaderSize && (schema::ModelBufferHasIdentifier(bytes.data()) ||
                                         flatbuffers::BufferHasIdentifier(bytes.data(), kCircleIdentifier));
}

ModelFile read(const Bytes& bytes, const ReadOptions& options) {
  const File file(bytes);
  ModelFile model{.format = file.is_circle() ? "circle" : "tflite"};
  Reading reading{.file = file, .options = options};
  for (bool done = false; !done;) done = read_entries(reading, model);
  for (size_t i = 0; i < reading.variables.size(); ++i) model.initial_state.push_back(reading.variables[i].initial);
  for (const schema::Operator* op : items(file.main_subgraph().operators())) {
    ++model.operator_counts[file.kind_of(*op).name()];
  }
  model.hints = read_hints(file, bytes);
  return model;
}

}  // namespace tercel::formats::tflite
