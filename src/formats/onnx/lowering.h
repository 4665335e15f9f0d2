// The table of the operators that Tercel reads. Each file in ops/ has a family of them: a function for each operator,
// and the rows that list these.
//
// A lowering refuses a use of its operator by `unsupported("a reason")`, which reads "Name with a reason". It reads its
// inputs in separate statements or in braces, so that the graph doesn't depend on a compiler's order of arguments.
#pragma once

#include <map>
#include <span>
#include <variant>

#include "formats/onnx/context.h"

namespace tercel::formats::onnx {

// Of the default domain. A later one may give any operator a new meaning.
inline constexpr int64_t kNewestOpset = 29;

struct Lowering {
  using OneResult = ir::ValueId (*)(Context&);
  using ManyResults = ir::ValueIds (*)(Context&);

  std::string_view name;
  std::variant<OneResult, ManyResults> function;
  int64_t first_opset = 1;  // Before it, the operator meant something that the function doesn't know.
  std::string_view domain = proto::kDefaultDomain;
};

using Lowerings = std::span<const Lowering>;

Lowerings activation_lowerings();
Lowerings algebra_lowerings();
Lowerings attention_lowerings();
Lowerings control_lowerings();
Lowerings elementwise_lowerings();
Lowerings gguf_lowerings();
Lowerings indexing_lowerings();
Lowerings linear_lowerings();
Lowerings loss_lowerings();
Lowerings movement_lowerings();
Lowerings normalize_lowerings();
Lowerings packing_lowerings();
Lowerings pool_lowerings();
Lowerings quantization_lowerings();
Lowerings random_lowerings();
Lowerings recurrent_lowerings();
Lowerings reduce_lowerings();
Lowerings region_lowerings();
Lowerings resize_lowerings();
Lowerings sample_lowerings();
Lowerings shape_lowerings();
Lowerings signal_lowerings();

// All families, by domain and name.
using LoweringTable = std::map<std::pair<std::string_view, std::string_view>, const Lowering*>;
const LoweringTable& all_lowerings();

// Null if Tercel doesn't read the operator.
const Lowering* find_lowering(const proto::Node& node);

// Adds the node to the graph, and returns a value for each output up to the last one that has a name.
ir::ValueIds lower(const Lowering& lowering, Context& context);

}  // namespace tercel::formats::onnx
