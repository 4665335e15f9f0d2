// The user's own operators.
#include "formats/onnx/ops/custom.h"

#include <algorithm>

#include "base/check.h"
#include "ir/ops/control.h"

namespace tercel::formats::onnx {
namespace {

Attribute value_of(const proto::Attribute& attribute, Constants& constants) {
  switch (attribute.type) {
    using enum proto::Attribute::Type;
    case kInt: return attribute.integer;
    case kFloat: return double{attribute.real};
    case kString: return std::string(attribute.bytes);
    case kInts: return attribute.integers;
    case kFloats: return std::vector<double>(attribute.reals.begin(), attribute.reals.end());
    case kStrings: return std::vector<std::string>(attribute.strings.begin(), attribute.strings.end());
    case kTensor: return constants.get(proto::parse_tensor(attribute.bytes))->load();
    default: unsupported("an attribute of the type ", attribute.type);
  }
}

ir::TensorType declared_result_type(std::string_view name, const proto::Graph& graph, const ir::Value* first_input) {
  int64_t data_type = 0;
  std::optional<ir::Dims> dims;
  for (const std::vector<proto::ValueInfo>* list : {&graph.value_infos, &graph.outputs}) {
    const auto found = std::ranges::find(*list, name, &proto::ValueInfo::name);
    if (found == list->end()) continue;
    if (!found->container.empty()) unsupported("a result of the type ", found->container);
    if (found->data_type != 0) data_type = found->data_type;
    if (found->dims) dims = found->dims;
  }
  if ((data_type == 0 || !dims) && first_input == nullptr) unsupported("a result whose type is not declared");
  ir::TensorType type{data_type != 0 ? to_dtype(data_type) : first_input->dtype(),
                      dims ? *dims : ir::Dims(first_input->rank())};
  for (ir::Dim& dim : type.dims) {
    if (dim.is_symbol()) dim = ir::Dim::unknown();  // Nothing would hold the user's function to it.
  }
  ir::check_type(type);
  return type;
}

}  // namespace

ir::ValueIds lower_custom(const proto::Node& node, const CustomOperator& function, const proto::Graph& graph,
                          Scope& scope, Constants& constants) {
  require(!node.outputs.empty(), "it has no outputs");
  ir::Builder& b = scope.level().b;
  ir::ValueIds inputs;
  for (const std::string_view name : node.inputs) inputs.push_back(name.empty() ? ir::kNoValue : scope.value(name));
  const ir::Value* first_input = !inputs.empty() && inputs[0] != ir::kNoValue ? &b[inputs[0]] : nullptr;

  ir::Custom op{.name = node.operator_name(), .function = function, .operand_count = inputs.size()};
  for (const proto::Attribute& attribute : node.attributes) {
    op.attributes.emplace(attribute.name, value_of(attribute, constants));
  }
  for (const std::string_view name : node.outputs) op.results.push_back(declared_result_type(name, graph, first_input));
  return b.add_node(std::move(op), inputs);
}

}  // namespace tercel::formats::onnx
