#include "api/diagnostics.h"
#include "base/check.h"
#include "commands.h"
#include "compiled_folder.h"
#include "print.h"
#include "process.h"

namespace tercel::cli {
namespace {

InputShapes input_shapes(const Model& model, const CompileOptions& options) {
  InputShapes shapes;
  for (const Tensor& input : inputs_for(model, options.workload, options.shapes)) {
    shapes.emplace_back(input.shape().begin(), input.shape().end());
  }
  return shapes;
}

}  // namespace

void compile(const CompileOptions& options) {
  const Model model = load_model(options.workload);
  const formats::ModelFile& file = model_file(model);
  std::vector<Tensor> state;
  for (const size_t index : file.main.state) state.push_back(file.initial_state[index]);
  const ir::Graph graph = specialized_graph(model, input_shapes(model, options));
  const halide::Project project = in_context(source_of(model), [&] {
    return halide::make_project(graph, state, {options.name, options.target, options.schedule == "naive"});
  });
  write_compiled_folder(options.output, project);

  const std::string build = options.output + "/build";
  if (!run_program({"cmake", "-S", options.output, "-B", build, "-DPython_EXECUTABLE=" TERCEL_BUILD_PYTHON},
                   Output::kOnlyErrors) ||
      !run_program({"cmake", "--build", build}, Output::kToStandardError)) {
    fail(ErrorKind::kInvalidInput, printable(options.output), ": the build failed");
  }
}

}  // namespace tercel::cli
