#pragma once

#include "formats/tflite/scope.h"

namespace tercel::formats::tflite {

// Both note what they can't read in the reading's refusals and go on, after which the graph is of no use.

// A subgraph as a graph of its own, with the variables that it uses as its state.
Entry read_entry(Reading& reading, const schema::Subgraph& subgraph);

// Adds the operators of a subgraph to the scope's graph, and returns its outputs.
ir::ValueIds read_inline(const Scope& scope, const schema::Subgraph& subgraph, const ir::ValueIds& inputs);

}  // namespace tercel::formats::tflite
