// The C and C++ of a compiled model.
#pragma once

#include <string>
#include <vector>

#include "halide/program.h"

namespace tercel::halide {

// A model's function as its callers see it.
struct Interface {
  struct Port {
    std::string name;       // The model's.
    std::string parameter;  // The function's.
    ir::TensorType type;
  };

  std::string prefix;  // Of all its symbols.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  int64_t state_bytes = 0;
  int64_t workspace_bytes = 0;
};

// The sizes that a caller has to agree on. A library has this text as its symbol PREFIX_layout.
std::string layout_text(const Interface& interface);

struct Driver {
  std::string header;
  std::string source;
  std::string example;
};

// Lays out the workspace, and puts its size into the interface.
Driver write_driver(const Program& program, Interface& interface);

}  // namespace tercel::halide
