// What `tercel compile` records in its folder, to know it again and to call its library.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/hints.h"
#include "halide/driver.h"
#include "tercel/model.h"

namespace tercel::cli {

struct Manifest {
  static constexpr const char* kFile = "tercel.json";

  halide::Interface interface;  // Without the parameters' names.
  std::string target;
  std::vector<std::string> files;  // Those that `compile` wrote, within the folder.

  // So that an image becomes the same input as for the model's file.
  std::vector<Quantization> input_quantization;
  formats::Hints hints;

  // Throws an error that names the file.
  static Manifest read(const std::filesystem::path& folder);
  std::string contents() const;
};

}  // namespace tercel::cli
