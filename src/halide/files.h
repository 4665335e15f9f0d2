#pragma once

#include <map>
#include <string>

namespace tercel::halide {

// Contents by relative path.
using Files = std::map<std::string, std::string>;

// Those of src/halide/project: the library of generators, and what a driver includes.
Files common_files();

}  // namespace tercel::halide
