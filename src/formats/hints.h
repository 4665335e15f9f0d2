#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

namespace tercel::formats {

// What a file says about preparing a model's inputs and reading its outputs. A run depends on none of it.
struct Hints {
  // An input is (pixel - mean) / std before it is quantized. Both are empty if the file doesn't say.
  struct Normalisation {
    std::vector<float> mean;
    std::vector<float> std;
  };

  // Both are in the order of the graph's ports, and may be shorter.
  std::vector<Normalisation> inputs;
  std::vector<std::string> label_files;  // For an output: the member of `archive` that names its classes, if any.

  Bytes archive;      // Ends in a ZIP archive.
  std::string fault;  // Why the hints can't be read, if there are some.
};

}  // namespace tercel::formats
