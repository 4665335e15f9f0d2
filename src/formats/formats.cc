#include "formats/formats.h"

#include <set>

#include "base/check.h"
#include "formats/mistakes.h"
#include "formats/mnn/reader.h"
#include "formats/onnx/reader.h"
#include "formats/tflite/reader.h"

namespace tercel::formats {
namespace {

// A missing or repeated name becomes `prefix_N`.
void make_names_unique(std::span<ir::Port> ports, std::string_view prefix) {
  std::set<std::string> taken;
  std::vector<size_t> unnamed;
  for (size_t i = 0; i < ports.size(); ++i) {
    ports[i].name = printable(ports[i].name);
    if (ports[i].name.empty() || !taken.insert(ports[i].name).second) unnamed.push_back(i);
  }
  for (const size_t i : unnamed) {
    ports[i].name = text(prefix, "_", i);
    while (!taken.insert(ports[i].name).second) ports[i].name += "_";
  }
}

void make_names_unique(Entry& entry) {
  entry.name = printable(entry.name);
  make_names_unique(std::span(entry.graph.inputs).first(entry.inputs().size()), "input");
  make_names_unique(std::span(entry.graph.outputs).first(entry.outputs().size()), "output");
}

ModelFile read_by_content(const Bytes& bytes, const ReadOptions& options) {
  constexpr size_t kBytesShown = 16;
  require(!bytes.data.empty(), "the file is empty");
  if (tflite::looks_like_model(bytes.data)) return tflite::read(bytes, options);
  if (onnx::looks_like_model(bytes.data)) return onnx::read(bytes, options);
  if (mnn::looks_like_model(bytes.data)) return mnn::read(bytes, options);
  const std::string_view start(reinterpret_cast<const char*>(bytes.data.data()),
                               std::min(bytes.data.size(), kBytesShown));
  invalid("expected a TFLite, Circle, ONNX or MNN model, but the file starts with ", in_quotes(start));
}

// The signs of other kinds of file are weak, so they only count once it has failed as a model.
ModelFile read_or_explain(const Bytes& bytes, const ReadOptions& options) {
  try {
    return read_by_content(bytes, options);
  } catch (const Error& error) {
    const std::string_view mistake = explain_file(bytes.text());
    if (error.kind() != ErrorKind::kInvalidModel || mistake.empty()) throw;
    invalid(mistake);
  }
}

}  // namespace

ModelFile read_model(const Bytes& bytes, const ReadOptions& options) {
  ModelFile file = read_or_explain(bytes, options);
  require(!file.main.graph.outputs.empty(), "the model has no outputs");
  make_names_unique(file.main);
  for (Entry& signature : file.signatures) make_names_unique(signature);
  file.contents = bytes;
  file.options = options;
  std::error_code ignored;
  if (options.path) file.options.path = std::filesystem::absolute(*options.path, ignored);
  return file;
}

}  // namespace tercel::formats
