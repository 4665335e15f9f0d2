// A model as a CMake project that needs nothing of Tercel's.
#pragma once

#include <span>
#include <string>

#include "halide/driver.h"
#include "halide/files.h"
#include "ir/graph.h"

namespace tercel::halide {

struct ProjectOptions {
  std::string name = "model";  // Of the libraries, and the prefix of their symbols.
  std::string target = "host";
  bool naive_schedule = false;
};

struct Project {
  Files files;
  Interface interface;
  Target target;
  size_t pipelines;
};

// Throws unless the name and the target have the right form.
void check_options(const ProjectOptions& options);

// The graph's inputs must have static types. As many of its last inputs and outputs are state as there are
// `initial_state`. Throws a list of what can't be compiled.
Project make_project(const ir::Graph& graph, std::span<const Tensor> initial_state, const ProjectOptions& options);

}  // namespace tercel::halide
