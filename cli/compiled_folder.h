// The folder that `tercel compile` writes.
#pragma once

#include <filesystem>

#include "halide/project.h"
#include "tercel/model.h"

namespace tercel::cli {

// Throws unless the folder is missing, empty or one that `compile` wrote.
void write_compiled_folder(const std::filesystem::path& folder, const halide::Project& project);

// The built library as a model. This runs the folder's code.
Model load_compiled_folder(const std::filesystem::path& folder, int threads);

}  // namespace tercel::cli
