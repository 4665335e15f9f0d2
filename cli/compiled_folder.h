// The folder that `tercel compile` writes.
#pragma once

#include <filesystem>
#include <string_view>

#include "halide/project.h"
#include "tercel/model.h"

namespace tercel::cli {

inline constexpr std::string_view kCompiledFormat = "compiled";

// Throws unless the folder is missing, empty or one that `compile` wrote.
void check_output_folder(const std::filesystem::path& folder);

// A new folder appears whole or not at all. In an old one, this replaces what `compile` wrote and removes what was
// built from it, but only once all the new files are on the disk. Other files stay.
void write_compiled_folder(const std::filesystem::path& folder, const halide::Project& project, const Model& model);

// True for a damaged one too.
bool is_compiled_folder(const std::filesystem::path& path);

// The built library as a model. This runs the folder's code.
Model load_compiled_folder(const std::filesystem::path& folder, int threads);

}  // namespace tercel::cli
