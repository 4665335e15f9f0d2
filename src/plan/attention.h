#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace tercel::plan {

// result = softmax(scale * queries * keys + mask) * values, on batches of float32 matrices.
struct Attention {
  // A value seen through the transposes around it. Its last two axes are a matrix's rows and columns.
  struct Matrices {
    ir::ValueId id;
    Shape shape;
    Shape strides;
  };

  Matrices queries;  // The elements of its rows are consecutive, and so are the result's.
  Matrices keys;
  Matrices values;
  Matrices result;
  ir::ValueId mask = ir::kNoValue;
  float scale = 1;
  std::vector<const ir::Node*> nodes;  // The last one gives the result.
};

// The attention around a node, if that is its softmax and nothing else needs what lies inside.
std::optional<Attention> find_attention(const ir::Graph& graph, const ir::Uses& uses, const ir::Node& softmax);

}  // namespace tercel::plan
