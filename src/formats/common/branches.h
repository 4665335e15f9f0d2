// Branches as exporters write them: one for each shape that an input might have, of which some don't fit the rest of
// the model. So to be invalid is a fault only of a branch that is taken.
#pragma once

#include <optional>
#include <string>

#include "ir/nested.h"

namespace tercel::formats {

// The results of a graph can't be had, because an operator was refused.
struct ResultsLost : std::exception {};

// Two branches give results of different ranks, which no value of the IR can have. They are then read again, each with
// a copy of what follows them.
struct RanksDiffer : std::exception {};

// What came of reading one branch.
struct Branch {
  ir::GraphPtr graph;
  ir::ValueIds operands;
  std::optional<std::string> fault;  // Why it is invalid. If it has no graph and no fault, its results were lost.
};

Branch try_branch(ir::Builder& outer, const ir::BuildBranch& build);

// If one is invalid, the other joins `b` and a run checks the condition. Throws either of the two above.
ir::ValueIds join_branches(ir::Builder& b, ir::ValueId condition, const Branch& yes, const Branch& no);

// A copy without the nodes that no output depends on.
ir::Graph without_bypassed_nodes(const ir::Graph& graph);

}  // namespace tercel::formats
