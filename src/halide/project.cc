#include "halide/project.h"

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "base/check.h"
#include "halide/translation.h"
#include "passes/subgraphs.h"

namespace tercel::halide {
namespace {

// Their prefixes keep them apart from the words of C and from all that the driver declares.
std::vector<Interface::Port> name_ports(const ir::Graph& graph, std::span<const ir::Port> ports, std::string_view kind,
                                        const std::string& prefix) {
  std::vector<Interface::Port> named;
  std::set<std::string> taken = {prefix + "_run"};
  for (const ir::Port& port : ports) {
    std::string parameter = text(kind, "_", identifier(port.name, to_text(named.size())));
    while (!taken.insert(parameter).second) parameter += text("_", named.size());
    named.push_back({port.name, parameter, graph[port.value].type});
  }
  return named;
}

void throw_if_any(std::vector<std::string> refusals) {
  refusals.erase(std::unique(refusals.begin(), refusals.end()), refusals.end());
  if (!refusals.empty()) unsupported("these can't be compiled:\n  ", join(refusals, "\n  "));
}

// The state begins with a flag, so that its caller can reset it with zeros whatever its initial values are.
std::vector<Array> lay_out_state(Scope& scope, std::span<const Tensor> initial, Interface& interface) {
  std::vector<Array> state;
  if (initial.empty()) return state;
  interface.state_bytes = kCacheLine;
  scope.program.open_branch("if (begins_afresh(state))");
  for (const Tensor& tensor : initial) {
    state.push_back(scope.program.argument(text("bytes(state) + ", interface.state_bytes), ir::type_of(tensor)));
    interface.state_bytes += round_up(state.back().byte_size(), kCacheLine);
    scope.copy(scope.program.constant(tensor), state.back());
  }
  scope.program.close();
  return state;
}

void keep_state(Scope& scope, const std::vector<Array>& next, const std::vector<Array>& state) {
  if (!std::ranges::equal(next, state, {}, &Array::shape, &Array::shape)) {
    unsupported("state that changes its shape can't be compiled");
  }
  scope.assign(next, state);
}

Interface translate(const ir::Graph& graph, std::span<const Tensor> initial_state, const std::string& prefix,
                    Program& program) {
  const auto callers = [&](const std::vector<ir::Port>& ports) {
    return std::span(ports).first(ports.size() - initial_state.size());
  };
  Interface interface;
  interface.prefix = prefix;
  interface.inputs = name_ports(graph, callers(graph.inputs), "in", prefix);
  interface.outputs = name_ports(graph, callers(graph.outputs), "out", prefix);
  const auto argument = [&](const Interface::Port& port) {
    return program.argument(text("bytes(", port.parameter, ")"), port.type);
  };

  std::vector<std::string> refusals;
  Scope scope(program, graph, refusals);
  const std::vector<Array> state = lay_out_state(scope, initial_state, interface);
  std::vector<Array> inputs;
  std::ranges::transform(interface.inputs, std::back_inserter(inputs), argument);
  inputs.insert(inputs.end(), state.begin(), state.end());
  const std::vector<Array> results = scope.translate(inputs);
  throw_if_any(refusals);

  auto result = results.begin();
  for (const Interface::Port& port : interface.outputs) {
    const Array output = argument(port);
    if (!program.move_to(*result, output)) scope.copy(*result, output);
    ++result;
  }
  keep_state(scope, {result, results.end()}, state);
  return interface;
}

std::string generators(const Program& program, const Files& library) {
  constexpr std::string_view kFolder = "generators/algorithms/";
  std::string functions;
  for (const auto& [name, body] : program.pipelines()) {
    functions += text("\n\n@generator\ndef ", name, "(p: Pipeline) -> None:\n", body);
  }
  std::vector<std::string> modules;
  for (const auto& [path, contents] : library) {
    if (!path.starts_with(kFolder)) continue;
    const std::string module = path.substr(kFolder.size(), path.rfind('.') - kFolder.size());
    if (functions.find(module + ".") != std::string::npos) modules.push_back(module);
  }
  return text(
      R"("""Written by tercel compile: a Halide generator for each fused group of operators, or for all that are equal.

What a pipeline computes is in generators/algorithms, and how in generators/schedules.
"""

from math import inf, nan

)",
      modules.empty() ? "" : text("from generators.algorithms import ", join(modules, ", "), "\n"),
      "from generators.build import generator, main\nfrom generators.element_types import *\n",
      "from generators.pipeline import Pipeline\n", functions, "\n\nif __name__ == \"__main__\":\n    main()\n");
}

std::string cmake_lists(const Program& program, const ProjectOptions& options) {
  std::string pipelines;
  for (const auto& [name, body] : program.pipelines()) pipelines += "\n  " + name;
  return text("# Written by tercel compile.\ncmake_minimum_required(VERSION 3.22)\nproject(", options.name,
              " LANGUAGES C CXX)\n\ninclude(support/CompiledModel.cmake)\n\nadd_compiled_model(", options.name,
              "\n  HALIDE_TARGET ", options.target, "\n  SCHEDULE ", options.naive_schedule ? "naive" : "tuned",
              "\n  PIPELINES", pipelines, ")\n");
}

}  // namespace

void check_options(const ProjectOptions& options) {
  if (identifier(options.name, "_") != options.name || options.name == "_") {
    fail(ErrorKind::kInvalidInput, "expected a name such as my_model2, of at most 48 characters, got ",
         in_quotes(options.name));
  }
  Target::parse(options.target);
}

Project make_project(const ir::Graph& graph, std::span<const Tensor> initial_state, const ProjectOptions& options) {
  check_options(options);
  Program program(Target::parse(options.target));
  Interface interface = translate(passes::specialize_subgraphs(graph), initial_state, options.name, program);
  const Driver driver = write_driver(program, interface);

  Files files = common_files();
  files["pipelines.py"] = generators(program, files);
  files["CMakeLists.txt"] = cmake_lists(program, options);
  files[options.name + ".h"] = driver.header;
  files["driver.cc"] = driver.source;
  files["example.c"] = driver.example;
  files["weights.bin"] = program.weights();
  return {std::move(files), interface, program.target, program.pipelines().size()};
}

}  // namespace tercel::halide
