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
};

struct Driver {
  std::string header;
  std::string source;
  std::string example;
  int64_t workspace_bytes;
};

Driver write_driver(const Program& program, const Interface& interface);

}  // namespace tercel::halide
