#pragma once

#include <functional>

#include "formats/mnn/context.h"
#include "ir/nested.h"

namespace tercel::formats::mnn {

// An If whose branches each go on with `then`. Returns the results of that.
Operands lower_if(Context& c, const std::function<Operands(ir::Nested& branch, const Operands& outputs)>& then);

// A While that has commands on regions instead of subgraphs. Its inputs are followed by what its outputs hold so far,
// and its results by what its inputs hold afterwards.
Operands lower_command_loop(Context& c);

// The results of a loop without a condition graph, if its body is the converter's for a recurrent layer.
std::optional<Operands> lower_cell_loop(Context& c, const Body& body);

// A tensor array with its items in one tensor. If none was written yet, they are zeros of the type of `like`'s.
Operand stacked(ir::Builder& b, const Operand& array, const ir::TensorType& like);

}  // namespace tercel::formats::mnn
