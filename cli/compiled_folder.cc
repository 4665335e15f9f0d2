#include "compiled_folder.h"

#include <dlfcn.h>

#include <cstring>
#include <fstream>

#include "api/diagnostics.h"
#include "base/buffer.h"
#include "base/check.h"
#include "base/tensor_access.h"
#include "ir/builder.h"
#include "ir/ops/control.h"
#include "json.h"
#include "output_file.h"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = "tercel.json";

Json describe(const std::vector<halide::Interface::Port>& ports) {
  Json list = Json::array();
  for (const auto& port : ports) {
    const Shape shape = port.type.shape();
    list.push_back({{"name", port.name},
                    {"type", static_cast<int>(port.type.dtype)},
                    {"shape", std::vector(shape.begin(), shape.end())}});
  }
  return list;
}

ir::TensorType type_of(const Json& port) {
  return {static_cast<DType>(port.at("type").get<int>()), ir::to_dims(port.at("shape").get<std::vector<int64_t>>())};
}

}  // namespace

void write_compiled_folder(const fs::path& folder, const halide::Project& project) {
  if (fs::exists(folder) && !fs::is_empty(folder) && !fs::exists(folder / kManifest)) {
    fail(ErrorKind::kInvalidInput, printable(folder.string()), ": this is not a folder that `tercel compile` wrote");
  }
  const Json manifest = {{"name", project.interface.prefix},
                         {"inputs", describe(project.interface.inputs)},
                         {"outputs", describe(project.interface.outputs)},
                         {"workspace_bytes", project.workspace_bytes},
                         {"state_bytes", project.interface.state_bytes}};
  halide::Files files = project.files;
  files[kManifest] = manifest.dump(2) + "\n";
  for (const auto& [path, contents] : files) {
    fs::create_directories((folder / path).parent_path());
    write_file(folder / path, contents);
  }
}

Model load_compiled_folder(const fs::path& folder, int threads) {
  const Json manifest = Json::parse(std::ifstream(folder / kManifest));
  const std::string name = manifest.at("name");
  void* const library = dlopen(fs::absolute(folder / "build" / ("lib" + name + ".so")).c_str(), RTLD_NOW);
  require(library != nullptr, dlerror());
  using Entry = const char* (*)(void* const* arrays, void* state, void* workspace, int threads);
  const auto entry = reinterpret_cast<Entry>(dlsym(library, (name + "_run_arrays").c_str()));

  ir::Builder b;
  ir::ValueIds operands;
  ir::Custom call{.name = "compiled"};
  for (const Json& port : manifest.at("inputs")) operands.push_back(b.input(port.at("name"), type_of(port)));
  for (const Json& port : manifest.at("outputs")) call.results.push_back(type_of(port));
  const auto workspace = std::make_shared<Buffer>(manifest.at("workspace_bytes").get<size_t>());
  const auto state = std::make_shared<Buffer>(manifest.at("state_bytes").get<size_t>());
  std::memset(state->data(), 0, state->size());
  call.function = [=, types = call.results](std::span<const Tensor> inputs, const Attributes& /*attributes*/) {
    std::vector<void*> arrays;
    std::vector<Tensor> outputs;
    for (const Tensor& input : inputs) arrays.push_back(const_cast<void*>(input.data()));
    for (const ir::TensorType& type : types) {
      arrays.push_back(outputs.emplace_back(TensorAccess::uninitialized(type.dtype, type.shape())).mutable_data());
    }
    const char* const complaint = entry(arrays.data(), state->data(), workspace->data(), threads);
    if (complaint != nullptr) fail(ErrorKind::kInvalidInput, complaint);
    return outputs;
  };
  const ir::ValueIds results = b.add_node(call, operands);
  for (size_t i = 0; i < results.size(); ++i) b.output(manifest["outputs"][i].at("name"), results[i]);
  return model_of(printable(folder.string()), {.format = "compiled", .main = {.graph = std::move(b).finish()}});
}

}  // namespace tercel::cli
