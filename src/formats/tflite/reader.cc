#include "formats/tflite/reader.h"

#include "formats/tflite/entries.h"
#include "formats/tflite/metadata.h"

namespace tercel::formats::tflite {
namespace {

constexpr size_t kHeaderSize = 8;  // The root table's offset, then the identifier.

}  // namespace

bool looks_like_model(std::span<const std::byte> bytes) {
  return bytes.size() >= kHeaderSize && (schema::ModelBufferHasIdentifier(bytes.data()) ||
                                         flatbuffers::BufferHasIdentifier(bytes.data(), kCircleIdentifier));
}

ModelFile read(const Bytes& bytes, const ReadOptions& options) {
  const File file(bytes);
  ModelFile model{.format = file.is_circle() ? "circle" : "tflite"};
  read_entries(file, options, model);
  model.hints = read_hints(file, bytes);
  model.about = {.description = view(file.root().description()), .graph_name = view(file.main_subgraph().name())};
  for (const schema::Metadata* entry : items(file.root().metadata())) {
    model.about.properties[view(entry->name())] = file.contents_of(*entry).text();
  }
  return model;
}

}  // namespace tercel::formats::tflite
