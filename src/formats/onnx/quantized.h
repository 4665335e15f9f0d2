#pragma once

#include "ir/builder.h"

namespace tercel::formats::onnx {

// Integers, and what they stand for. The scale and the zero point are scalars, or lists along `axis`.
struct Quantized {
  ir::ValueId values = ir::kNoValue;
  ir::ValueId scale = ir::kNoValue;
  ir::ValueId zero = ir::kNoValue;
  int axis = 0;
};

// The elements of a scale, zero point or bias if a few operators make them of constants, else null.
Tensor constant_contents(const ir::Builder& b, ir::ValueId id);

// Adds the nodes of `graph` that its outputs depend on to `b`, and returns these outputs.
ir::ValueIds copy_needed_nodes(const ir::Graph& graph, ir::Builder& b, const ir::ValueIds& inputs);

// A copy without the nodes that no output depends on, such as the float operators that integer ones have replaced.
ir::Graph without_bypassed_nodes(const ir::Graph& graph);

}  // namespace tercel::formats::onnx
