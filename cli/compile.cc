#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "api/diagnostics.h"
#include "base/check.h"
#include "base/tensor_access.h"
#include "commands.h"
#include "compiled_folder.h"
#include "files/process.h"
#include "inputs.h"
#include "print.h"
#include "shapes.h"

namespace tercel::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHalidePackage = "halide==21.*";

// Only their types and shapes matter.
std::vector<Tensor> sample_inputs(const Model& model, const CompileOptions& options) {
  if (!options.workload.inputs.empty()) return read_inputs(model, options.workload.inputs, options.workload.image);
  std::vector<Tensor> inputs;
  for (const auto& shape : require_shapes(bind_shapes(model, options.shapes, Batch::kAny))) {
    inputs.push_back(TensorAccess::uninitialized(model.inputs()[inputs.size()].dtype, Shape(std::span(shape))));
  }
  return inputs;
}

halide::Project project_of(const Model& model, const CompileOptions& options) {
  const formats::ModelFile& file = model_file(model);
  std::vector<Tensor> state;
  for (const size_t index : file.main.state) state.push_back(file.initial_state[index]);
  const ir::Graph graph = specialized_graph(model, sample_inputs(model, options));
  return in_context(source_of(model), [&] {
    return halide::make_project(graph, state, {options.name, options.target, options.schedule == "naive"});
  });
}

// That of the virtual environment into which this program is installed, if any.
std::string own_python() {
  std::error_code error;
  for (fs::path path = fs::read_symlink("/proc/self/exe", error); path.has_relative_path(); path = path.parent_path()) {
    if (fs::exists(path / "pyvenv.cfg", error)) return path / "bin/python";
  }
  return "";
}

// Empty if none has Halide.
std::string find_python(const std::string& chosen) {
  std::vector<std::string> candidates = {chosen};
  if (chosen.empty()) {
    for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
      if (const char* const environment = std::getenv(variable)) candidates.push_back(text(environment, "/bin/python"));
    }
    candidates.insert(candidates.end(), {own_python(), TERCEL_BUILD_PYTHON, "python3"});
  } else if (files::find_program(chosen).empty()) {
    throw UsageError("--python: there is no program " + in_quotes(chosen));
  }
  // A mere folder of that name has no origin.
  constexpr const char* kHasHalide = "import importlib.util as u, sys; sys.exit(not u.find_spec('halide').origin)";
  for (const std::string& candidate : candidates) {
    std::string python = files::find_program(candidate);
    if (!python.empty() && files::run_program({python, "-c", kHasHalide}, files::Output::kDiscarded)) return python;
  }
  return "";
}

// Halide's own word on the target comes before anything is written.
void check_target(const std::string& target, const std::string& python) {
  constexpr const char* kKnowsTarget =
      "import halide, sys; sys.exit(not halide.Target.validate_target_string(sys.argv[1]))";
  if (python.empty() || target == "host" ||
      files::run_program({python, "-c", kKnowsTarget, target}, files::Output::kOnlyErrors))
    return;
  throw UsageError("--target: Halide has no target " + in_quotes(target));
}

// The two commands that build a folder, and what they lack on this machine.
struct Build {
  files::Command configure;
  files::Command make;
  std::vector<std::string> needs;
};

Build build_for(const CompileOptions& options, const halide::Target& target, const std::string& python) {
  const fs::path folder = fs::absolute(options.output);
  Build build{{"cmake", "-S", folder, "-B", folder / "build"}, {"cmake", "--build", folder / "build"}};
  if (python.empty()) {
    const std::string installer = options.python.empty() ? "python3" : files::find_program(options.python);
    build.needs.push_back("Halide: " + files::command_text({installer, "-m", "pip", "install", kHalidePackage}));
    if (!options.python.empty()) build.configure.push_back("-DPython_EXECUTABLE=" + installer);
  } else {
    build.configure.push_back("-DPython_EXECUTABLE=" + python);
  }
  if (files::find_program("cmake").empty())
    build.needs.emplace_back("CMake: on Debian, apt-get install cmake make g++");
  if (target.is_native()) return build;

  if (target.toolchain.empty()) {
    build.needs.push_back(text("a CMake toolchain file for ", target.name));
    build.configure.emplace_back("-DCMAKE_TOOLCHAIN_FILE=FILE");
    return build;
  }
  const std::string compiler = target.toolchain + "-g++";
  if (files::find_program(compiler).empty()) {
    std::string package = "g++-" + target.toolchain;
    std::ranges::replace(package, '_', '-');
    build.needs.push_back(text(compiler, ": on Debian, apt-get install ", package));
  }
  build.configure.insert(build.configure.end(),
                         {"-DCMAKE_SYSTEM_NAME=Linux", text("-DCMAKE_C_COMPILER=", target.toolchain, "-gcc"),
                          "-DCMAKE_CXX_COMPILER=" + compiler});
  return build;
}

void run_build(Build build, const std::string& folder) {
  if (!build.needs.empty()) {
    fail(ErrorKind::kUnsupported, folder, ": the project is written, but building it needs\n  ",
         join(build.needs, "\n  "), "\nThen compile again, or run\n  ", files::command_text(build.configure), "\n  ",
         files::command_text(build.make));
  }
  // CMake's trial compilations would take as long as a small model does.
  build.configure.insert(build.configure.end(),
                         {"-DCMAKE_C_COMPILER_FORCED=ON", "-DCMAKE_CXX_COMPILER_FORCED=ON", "-DCMAKE_RULE_MESSAGES=OFF",
                          "-DCMAKE_TARGET_MESSAGES=OFF", "--no-warn-unused-cli"});
  // The driver is compiled beside the pipelines.
  build.make.insert(build.make.end(), {"--parallel", "2"});
  if (!files::run_program(build.configure, files::Output::kOnlyErrors) ||
      !files::run_program(build.make, files::Output::kToStandardError)) {
    fail(ErrorKind::kUnsupported, folder, ": the project is written, but its build failed");
  }
}

}  // namespace

void compile(const CompileOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const std::string folder = printable(options.output);
  try {
    halide::check_options({options.name, options.target});
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  if (is_compiled_folder(options.workload.model)) {
    fail(ErrorKind::kInvalidInput, printable(options.workload.model),
         ": expected a model's file, got a compiled folder");
  }
  check_output_folder(options.output);
  const std::string python = find_python(options.python);
  check_target(options.target, python);

  const Model model = load_model(options.workload);
  const halide::Project project = project_of(model, options);
  write_compiled_folder(options.output, project, model);
  print_message(text("wrote ", folder, ": ", project.pipelines, project.pipelines == 1 ? " pipeline, " : " pipelines, ",
                     bytes_text(std::ssize(project.files.at("weights.bin"))), " of weights, a workspace of ",
                     bytes_text(project.interface.workspace_bytes)));

  run_build(build_for(options, project.target, python), folder);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const std::string library = printable((fs::path(options.output) / "build/lib").string()) + options.name;
  print_message(text("built ", library, ".a and .so for ", options.target, " in ", duration_text(elapsed.count()), "; ",
                     options.name, ".h declares ", options.name, "_run"));
}

}  // namespace tercel::cli
