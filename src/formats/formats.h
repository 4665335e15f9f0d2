#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/bytes.h"
#include "formats/hints.h"
#include "ir/graph.h"

namespace tercel::formats {

// What a reader makes of a file.
struct ModelFile {
  std::string format;
  ir::Graph graph;
  std::map<std::string, int64_t> operator_counts;  // Under the format's own names.
  Hints hints;
};

// Verifies and reads a model of any format, told by its content. Constants point into `bytes`. The graph's inputs have
// unique, printable names, and so have its outputs.
ModelFile read_model(const Bytes& bytes);

}  // namespace tercel::formats
