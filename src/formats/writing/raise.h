// Passes that bring in the operators of ops.h. Each also goes through branches and loop bodies.
#pragma once

#include "ir/graph.h"

namespace tercel::formats::writing {

// quantize(clamp(op(dequantize(x), ...))) -> Scaled, also with moves in between, which then move the integers.
//
// Folding would turn quantized constants into floats, so the operators that have any come before `simplify`. The others
// wait until it has sunk the transposes through them.
enum class Islands { kWithWeights, kAll };
ir::Graph fuse_scaled(const ir::Graph& graph, Islands islands);

// Puts each operator on images into a ChannelsFirst between transposes, which `simplify` then cancels.
ir::Graph put_channels_first(const ir::Graph& graph);

// reshape(transpose(reshape(x))) -> BlockMove
ir::Graph raise_block_moves(const ir::Graph& graph, bool channels_first);

// recurrent(matmul(x, w)) -> RecurrentLayer
ir::Graph raise_recurrent_layers(const ir::Graph& graph);

// The operator, with `pass` applied to any graphs that it has.
ir::Op with_changed_graphs(const ir::Op& op, const std::function<ir::Graph(const ir::Graph&)>& pass);

}  // namespace tercel::formats::writing
