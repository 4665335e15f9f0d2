// A model as the writers take it.
#pragma once

#include "formats/writing/write.h"

namespace tercel::formats::writing {

// A named way into one of the graphs. Each port has a name, and its position among the graph's.
struct NamedEntry {
  using Ports = std::vector<std::pair<std::string, size_t>>;

  std::string name;
  size_t graph = 0;
  Ports inputs;
  Ports outputs;
};

// Its graphs have been simplified, and have the operators of ops.h. For ONNX and MNN there is one, without state, and
// its operators on images have their channels first. The values of the ports say what their integers stand for.
struct Program {
  const ModelFile& source;  // For what it says about itself. Its graphs are of no use.
  WriteOptions options;
  std::vector<Entry> graphs;  // The main one first.
  std::vector<NamedEntry> signatures;
  // What the model says about itself besides `about`, as far as it is still true.
  std::map<std::string, std::string> properties;
};

}  // namespace tercel::formats::writing
