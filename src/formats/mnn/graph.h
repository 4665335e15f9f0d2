#pragma once

#include <span>

#include "formats/mnn/layout.h"
#include "formats/mnn/reading.h"
#include "ir/nested.h"

namespace tercel::formats::mnn {

// Throws a list of all that is refused, in it and in its subgraphs.
ir::Graph read_main_graph(Reading& reading);

// Adds a subgraph's operators to `b`. Inputs and results are in the order of its own lists. What can't be read goes to
// the refusals, and ResultsLost is thrown if a result depends on it.
Operands read_subgraph(Reading& reading, ir::Builder& b, const Body& body, const Operands& inputs);

// An operand of the graph around as one of the nested graph.
Operand capture(ir::Nested& nested, Operand outer);

}  // namespace tercel::formats::mnn
