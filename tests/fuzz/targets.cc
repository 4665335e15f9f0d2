// libFuzzer's entry points for each parser. The environment variable TERCEL_FUZZ names the one to fuzz.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>

#include "api/seeded.h"
#include "base/text.h"
#include "data/sources.h"
#include "files/npy.h"
#include "files/npz.h"
#include "formats/mnn/reader.h"
#include "formats/onnx/reader.h"
#include "formats/tflite/reader.h"
#include "formats/writing/write.h"
#include "tercel/tercel.h"
#include "vision/classifier.h"
#include "vision/labels.h"

namespace tercel {
namespace {

using Input = std::span<const std::byte>;

void run_both_ways(const Model& model) {
  InputShapes shapes;
  for (const TensorInfo& info : model.inputs())
    std::ranges::replace(shapes.emplace_back(info.shape), TensorInfo::kOpen, 3);
  const std::vector<Tensor> inputs = seeded_inputs(model, shapes);
  for (const bool reference : {false, true}) {
    Session session(model, {.reference = reference});
    session.set_timeout(std::chrono::milliseconds(200));
    session.run(inputs);
  }
}

template <bool (*kIsOfFormat)(Input)>
void fuzz_model(Input input) {
  if (kIsOfFormat(input)) run_both_ways(Model::from_bytes(input));
}

// A writer has the file read again in another way, and copies some of its tables.
void fuzz_writers(Input input) {
  const std::string format = std::array{"tflite", "circle", "onnx", "mnn"}[input.size() / 4 % 4];
  const Bytes contents = Bytes::copy_of(input);
  std::optional<std::string> written = formats::transcode(contents, format);
  if (!written) {
    const formats::ModelFile file = formats::read_model(contents, {});
    written = formats::write_model(formats::read_for_writing(file, format), {format}).bytes;
  }
  Model::from_bytes(std::as_bytes(std::span(*written)));
}

void fuzz_idx(Input input) {
  const std::filesystem::path path = std::filesystem::temp_directory_path() / text("tercel-fuzz-", getpid());
  std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(input.data()), std::ssize(input));
  const std::unique_ptr<const char, int (*)(const char*)> removal(path.c_str(), std::remove);
  data::read_idx_images(path, false);
}

void fuzz_labels(Input input) {
  const std::vector<std::string> lines = vision::label_lines(input);
  const vision::Labels labels(lines, {std::ssize(lines) + std::ssize(input) % 3 - 1, input.size() % 2 == 0});
  for (int64_t index = 0; index <= std::ssize(lines); ++index) labels[index];
  labels.adjustment();
}

const std::map<std::string_view, void (*)(Input)> kTargets = {
    {"tflite", fuzz_model<formats::tflite::looks_like_model>},
    {"onnx", fuzz_model<formats::onnx::looks_like_model>},
    {"mnn", fuzz_model<formats::mnn::looks_like_model>},
    {"writers", fuzz_writers},
    {"npy", [](Input input) { files::read_npy(input); }},
    {"npz", [](Input input) { files::read_npz(input); }},
    {"idx", fuzz_idx},
    {"labels", fuzz_labels},
    {"metadata", [](Input input) { const vision::Classifier classifier(Model::from_bytes(input), {}); }},
};

void (*chosen_target)(Input) = nullptr;

}  // namespace
}  // namespace tercel

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* const name = std::getenv("TERCEL_FUZZ");
  tercel::chosen_target = tercel::kTargets.at(name != nullptr ? name : "");
  // Small, so that the time goes into many inputs.
  tercel::set_limit("memory", 256 << 20);
  tercel::set_limit("tensor_bytes", 256 << 10);
  tercel::set_limit("nodes", 5000);
  tercel::set_limit("loop_iterations", 50);
  tercel::set_limit("unpacked_bytes", 1 << 20);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    tercel::chosen_target(std::as_bytes(std::span(data, size)));
  } catch (const tercel::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
