#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace tercel::plan {

// Where a value lies in the concatenation along the last axis that is its only reader.
struct ConcatPart {
  ir::ValueId whole;
  int64_t first_channel;
};

// By value. A kernel that can write pixels with gaps between them may compute such a value in its place.
using ConcatParts = std::unordered_map<ir::ValueId, ConcatPart>;

ConcatParts find_concat_parts(const ir::Graph& graph);

}  // namespace tercel::plan
