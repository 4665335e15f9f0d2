// The tables of the operators that Tercel reads. Each file in ops/ has a family of them: a function for each operator,
// and a table that lists these.
//
// A lowering refuses a use of its operator by `unsupported("a reason")`, which reads "NAME with a reason". It reads its
// inputs in separate statements or in braces, so that the graph doesn't depend on a compiler's order of arguments.
#pragma once

#include <optional>
#include <span>
#include <variant>

#include "formats/tflite/context.h"

namespace tercel::formats::tflite {

// The element types that an operator is read for.
enum class Elements {
  kAny,     // Whichever the IR's operators take.
  kStored,  // The same, and quantized ones as the integers that they are: it moves or orders them, and no scale
            // matters.
  kFloat,   // On integers, TFLite has only a quantized meaning for it.
  kPassed,  // As kStored, and the handles of variables too: it only hands them on. It may have no outputs.
};

struct Lowering {
  using OneResult = ir::ValueId (*)(Context&);
  using ManyResults = ir::ValueIds (*)(Context&);
  using Function = std::variant<OneResult, ManyResults>;

  static constexpr size_t kAnyNumber = SIZE_MAX;

  schema::Builtin code;
  size_t max_inputs;
  Function function;
  Elements elements = Elements::kAny;
  std::string_view custom_name = {};  // For CUSTOM.
  // Takes the place of `function` and `elements` if an input or output is quantized.
  std::optional<Function> quantized = {};

  bool takes_quantized() const { return quantized || elements == Elements::kStored || elements == Elements::kPassed; }
};

using Lowerings = std::span<const Lowering>;

Lowerings circle_lowerings();
Lowerings control_lowerings();
Lowerings complex_lowerings();
Lowerings detection_lowerings();
Lowerings elementwise_lowerings();
Lowerings linear_lowerings();
Lowerings lstm_lowerings();
Lowerings movement_lowerings();
Lowerings random_lowerings();
Lowerings reduce_lowerings();
Lowerings scatter_lowerings();
Lowerings search_lowerings();
Lowerings rnn_lowerings();
Lowerings shape_lowerings();
Lowerings slice_lowerings();
Lowerings spatial_lowerings();
Lowerings variable_lowerings();
Lowerings unpooling_lowerings();

std::span<const Lowerings> lowering_families();

// Null if Tercel doesn't read the operator.
const Lowering* find_lowering(const OperatorKind& kind);
// The same, but the user's operators come first.
const Lowering* find_lowering(const OperatorKind& kind, const CustomOperators& custom_operators);

// Adds the operator to the graph, and returns a value for each of its outputs.
ir::ValueIds lower(const Lowering& lowering, Context& context);

}  // namespace tercel::formats::tflite
