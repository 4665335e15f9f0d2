#include "compiled_folder.h"

#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <random>

#include "api/diagnostics.h"
#include "base/buffer.h"
#include "base/check.h"
#include "base/tensor_access.h"
#include "ir/builder.h"
#include "ir/ops/control.h"
#include "manifest.h"
#include "vision/stored_hints.h"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;

// A link counts, wherever it leads.
bool is_there(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

template <class Body>
decltype(auto) writing(const fs::path& folder, const Body& body) {
  try {
    return in_context(printable(folder.string()), body);
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), text(printable(folder.string()), ": can't write the folder"));
  }
}

// Nothing if the folder is missing or empty.
std::optional<Manifest> former_manifest(const fs::path& folder) {
  if (!is_there(folder) || (fs::is_directory(folder) && fs::is_empty(folder))) return std::nullopt;
  constexpr std::string_view kForeign = "this is not a folder that `tercel compile` wrote, so it is left as it is";
  if (!is_there(folder / Manifest::kFile)) fail(ErrorKind::kInvalidInput, kForeign);
  try {
    return Manifest::read(folder);
  } catch (const Error& error) {
    fail(ErrorKind::kInvalidInput, kForeign, " (", error.what(), ")");
  }
}

// Files under a hidden name, which go unless they are moved away.
class Draft {
 public:
  explicit Draft(const fs::path& parent) : path(parent / text(".tercel-", std::random_device()(), ".part")) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  const fs::path path;

  void add(const fs::path& name, std::string_view contents) const {
    fs::create_directories((path / name).parent_path());
    std::ofstream file(path / name, std::ios::binary);
    file << contents;
    file.close();
    if (!file) throw std::system_error(errno, std::generic_category());
  }
};

// CMake's cache goes too, since it holds the compiler and the folder's place.
void remove_build_products(const fs::path& folder, const std::string& name) {
  for (const std::string& file :
       {text("lib", name, ".so"), text("lib", name, ".a"), text("example"), text("CMakeCache.txt")}) {
    fs::remove(folder / "build" / file);
  }
  for (const char* products : {"CMakeFiles", "pipelines"}) fs::remove_all(folder / "build" / products);
}

// After an interruption, the folder has no library and can be compiled into again.
void update(const fs::path& folder, const Draft& draft, const Manifest& manifest,
            const std::optional<Manifest>& former) {
  const auto lists = [](const Manifest& list, const std::string& file) {
    return std::ranges::count(list.files, file) > 0;
  };
  if (former) {
    for (const std::string& file : manifest.files) {
      if (lists(*former, file) || !is_there(folder / file)) continue;
      fail(ErrorKind::kInvalidInput, "`tercel compile` didn't write ", in_quotes(file), ", and would overwrite it");
    }
    remove_build_products(folder, former->interface.prefix);
    for (const std::string& file : former->files) {
      if (!lists(manifest, file)) fs::remove(folder / file);
    }
  }
  fs::rename(draft.path / Manifest::kFile, folder / Manifest::kFile);
  for (const std::string& file : manifest.files) {
    fs::create_directories((folder / file).parent_path());
    fs::rename(draft.path / file, folder / file);
  }
}

using Entry = const char* (*)(void* const* arrays, void* state, void* workspace, int threads);

// The library stays loaded, since its threads do.
Entry load_library(const fs::path& folder, const Manifest& manifest) {
  const halide::Target target = halide::Target::parse(manifest.target);
  if (!target.runs_here()) {
    fail(ErrorKind::kInvalidInput, "it is compiled for ", target.name, ", which this machine (",
         halide::Target::parse("host").full_name, ") can't run");
  }
  const std::string& name = manifest.interface.prefix;
  const std::string file = text("build/lib", name, ".so");
  if (!fs::exists(folder / file)) {
    fail(ErrorKind::kInvalidInput, "it is not built: ", file,
         " is missing; compile the model again, or build it with CMake");
  }
  void* const library = dlopen(fs::absolute(folder / file).c_str(), RTLD_NOW);
  if (library == nullptr) invalid("can't load its library: ", printable(dlerror()));
  const auto* const layout = static_cast<const char*>(dlsym(library, (name + "_layout").c_str()));
  void* const entry = dlsym(library, (name + "_run_arrays").c_str());
  require(entry != nullptr && layout != nullptr && layout == layout_text(manifest.interface), file, " doesn't match ",
          Manifest::kFile, "; compile the model again");
  return reinterpret_cast<Entry>(entry);
}

ir::Custom call_of(Entry entry, const halide::Interface& interface, int threads) {
  ir::Custom call{.name = std::string(kCompiledFormat)};
  for (const auto& port : interface.outputs) call.results.push_back(port.type);
  const auto workspace = std::make_shared<Buffer>(interface.workspace_bytes);
  const auto state = std::make_shared<Buffer>(interface.state_bytes);
  std::fill_n(state->data(), state->size(), std::byte{0});
  call.function = [=, types = call.results](std::span<const Tensor> inputs, const Attributes& /*attributes*/) {
    std::vector<void*> arrays;
    std::vector<Tensor> outputs;
    for (const Tensor& input : inputs) arrays.push_back(const_cast<void*>(input.data()));
    for (const ir::TensorType& type : types) {
      arrays.push_back(outputs.emplace_back(TensorAccess::uninitialized(type.dtype, type.shape())).mutable_data());
    }
    const char* const complaint = entry(arrays.data(), state->data(), workspace->data(), threads);
    if (complaint != nullptr) fail(ErrorKind::kInvalidInput, printable(complaint));
    return outputs;
  };
  return call;
}

}  // namespace

void check_output_folder(const fs::path& folder) {
  writing(folder, [&] { former_manifest(folder); });
}

void write_compiled_folder(const fs::path& folder, const halide::Project& project, const Model& model) {
  Manifest manifest{
      .interface = project.interface, .target = project.target.full_name, .hints = vision::hints_of(model_file(model))};
  for (const auto& [file, contents] : project.files) manifest.files.push_back(file);
  for (const TensorInfo& input : model.inputs()) manifest.input_quantization.push_back(input.quantization);

  writing(folder, [&] {
    const std::optional<Manifest> former = former_manifest(folder);
    // "out/" names the same folder as "out".
    const fs::path place = (fs::weakly_canonical(fs::absolute(folder)) / "").parent_path();
    const bool is_new = !is_there(place);
    const Draft draft(is_new ? place.parent_path() : place);
    for (const auto& [file, contents] : project.files) draft.add(file, contents);
    draft.add(Manifest::kFile, manifest.contents());
    is_new ? fs::rename(draft.path, place) : update(place, draft, manifest, former);
  });
}

bool is_compiled_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path / Manifest::kFile, ignored) || fs::exists(path / "support/CompiledModel.cmake", ignored);
}

Model load_compiled_folder(const fs::path& folder, int threads) {
  const std::string source = printable(folder.string());
  const Manifest manifest = Manifest::read(folder);
  const halide::Interface& interface = manifest.interface;
  ir::Graph graph = in_context(source, [&] {
    const Entry entry = load_library(folder, manifest);
    ir::Builder b;
    ir::ValueIds operands;
    for (size_t i = 0; i < interface.inputs.size(); ++i) {
      operands.push_back(b.input(interface.inputs[i].name, interface.inputs[i].type));
      const Quantization& quantization = manifest.input_quantization[i];
      if (!quantization.scales.empty()) b.set_quantization(operands.back(), quantization);
    }
    const ir::ValueIds results = b.add_node(call_of(entry, interface, threads), operands);
    for (size_t i = 0; i < results.size(); ++i) b.output(interface.outputs[i].name, results[i]);
    return std::move(b).finish();
  });
  return model_of(
      source, {.format = std::string(kCompiledFormat), .main = {.graph = std::move(graph)}, .hints = manifest.hints});
}

}  // namespace tercel::cli
