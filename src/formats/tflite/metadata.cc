#include "formats/tflite/metadata.h"

#include <algorithm>

#include "tflite/metadata_generated.h"

namespace tercel::formats::tflite {
namespace {

// Many ports may share one list or name, so none is copied that is longer than a real one.
constexpr size_t kMaxChannels = 16;
constexpr size_t kMaxNameLength = 255;

Hints::Normalisation normalisation_of(const metadata::Port& port) {
  for (const metadata::Step* step : items(port.steps())) {
    const metadata::Normalisation* const options = step->options_as_Normalisation();
    if (options == nullptr) continue;
    const auto& mean = items(options->mean());
    const auto& deviation = items(options->deviation());
    if (std::max(mean.size(), deviation.size()) > kMaxChannels) break;  // Not of an image.
    return {{mean.begin(), mean.end()}, {deviation.begin(), deviation.end()}};
  }
  return {};
}

// Any after the first are translations.
std::string label_file_of(const metadata::Port& port) {
  for (const metadata::PackedFile* file : items(port.files())) {
    if (file->role() == metadata::FileRole::AXIS_LABELS || file->role() == metadata::FileRole::VALUE_LABELS) {
      return std::string(view(file->name()).substr(0, kMaxNameLength));
    }
  }
  return "";
}

}  // namespace

Hints read_hints(const File& file, const Bytes& bytes) {
  const Bytes stored = file.metadata("TFLITE_METADATA");
  if (stored.data.empty()) return {};
  const Bytes aligned = Bytes::copy_of(stored.data.first(std::min<size_t>(stored.data.size(), 1 << 30)));
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(aligned.data.data()), aligned.data.size());
  if (!metadata::VerifyMetadataBuffer(verifier)) return {.fault = "the model's metadata is corrupt"};

  const auto& subgraphs = items(metadata::GetMetadata(aligned.data.data())->subgraphs());
  if (subgraphs.size() == 0) return {};
  Hints hints{.archive = bytes};
  for (const metadata::Port* port : items(subgraphs[0]->inputs())) hints.inputs.push_back(normalisation_of(*port));
  for (const metadata::Port* port : items(subgraphs[0]->outputs())) hints.label_files.push_back(label_file_of(*port));
  return hints;
}

}  // namespace tercel::formats::tflite
