// Sizes that depend on data. A graph is cut before the first nodes whose shapes aren't known; the rest is planned once
// the values that decide them have been computed.
#pragma once

#include <memory>
#include <vector>

#include "ir/graph.h"

namespace tercel::plan {

// A graph, and which of its inputs decide shapes by their contents. A plan for it is specialised to those contents.
struct Stage {
  ir::GraphPtr graph;
  std::vector<bool> pinned;

  explicit Stage(ir::GraphPtr whole);
};

// A dynamic operator, which runs between two stages.
struct Interlude {
  ir::Op op;
  std::vector<int> operands;  // Indices of outputs of the stage before; -1 for an absent one.
  std::vector<ir::TensorType> results;
  std::string origin;
  std::string name;
};

struct Cut {
  ir::Graph known;                             // All its shapes are static.
  std::shared_ptr<const Interlude> interlude;  // May be null.
  // Takes the interlude's results, then the outputs of `known`, and gives the graph's. Null if nothing is left.
  std::shared_ptr<const Stage> rest;
};

// The graph's inputs must have static types.
Cut cut_at_unknown_shapes(ir::Graph graph);

}  // namespace tercel::plan
