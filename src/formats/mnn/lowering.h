// The tables of the operators that Tercel reads. Each file in ops/ has a family of them: a function for each operator,
// and a table that lists these.
//
// A lowering refuses a use of its operator by `unsupported("a reason")`, which reads "NAME with a reason". It reads its
// inputs in separate statements or in braces, so that the graph doesn't depend on a compiler's order of arguments.
#pragma once

#include <span>
#include <variant>

#include "formats/mnn/context.h"

namespace tercel::formats::mnn {

struct Lowering {
  schema::OpType type;
  // A result that is a bare value has the layout of the first input, or else the operator's default.
  std::variant<ir::ValueId (*)(Context&), ir::ValueIds (*)(Context&), Operand (*)(Context&), Operands (*)(Context&)>
      function;
};

using Lowerings = std::span<const Lowering>;

Lowerings linear_lowerings();
Lowerings pool_lowerings();
Lowerings resize_lowerings();
Lowerings shape_lowerings();
Lowerings movement_lowerings();
Lowerings indexing_lowerings();
Lowerings detection_lowerings();
Lowerings int8_lowerings();
Lowerings quantized_lowerings();
Lowerings ranged_lowerings();
Lowerings source_lowerings();
Lowerings array_lowerings();
Lowerings control_lowerings();
Lowerings recurrent_lowerings();
Lowerings region_lowerings();
Lowerings elementwise_lowerings();
Lowerings reduce_lowerings();
Lowerings normalize_lowerings();
Lowerings signal_lowerings();
Lowerings string_lowerings();

std::span<const Lowerings> lowering_families();

// Null if Tercel doesn't read the operator.
const Lowering* find_lowering(schema::OpType type);

// Adds the operator to the graph, and returns at least a result for each of its outputs.
Operands lower(const Lowering& lowering, Context& context);

}  // namespace tercel::formats::mnn
