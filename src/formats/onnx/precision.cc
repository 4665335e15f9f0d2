#include "formats/onnx/precision.h"

#include <algorithm>
#include <array>

#include "base/dtype.h"
#include "ir/compose.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;

bool is_narrow(const Value& value) { return is_float(value.dtype()) && size_of(value.dtype()) < sizeof(float); }

// The element type is part of what these mean. A node with a subgraph must keep to the types that it declares.
bool needs_rounded_inputs(const proto::Node& node) {
  constexpr std::array kOperators = {"BitCast", "Cast",           "CastLike",         "DequantizeLinear",
                                     "IsInf",   "QuantizeLinear", "RandomUniformLike"};
  return std::ranges::count(kOperators, node.op_type) > 0 ||
         std::ranges::any_of(node.attributes, [](const proto::Attribute& given) { return given.graph != nullptr; });
}

// To widen what is only moved would gain nothing, and double the size of an embedding table.
bool computes_on_narrow(const Builder& b, size_t first_node) {
  const std::deque<Node>& nodes = b.graph().nodes;
  return std::any_of(nodes.begin() + static_cast<ptrdiff_t>(first_node), nodes.end(), [&](const Node& node) {
    for (size_t i = 0; i < node.inputs.size() && !node.op.is<ShapeOf>(); ++i) {
      if (node.inputs[i] != kNoValue && is_narrow(b[node.inputs[i]]) && !node.op.moves_operand(i)) return true;
    }
    return false;
  });
}

}  // namespace

ValueIds lower_in_full_precision(const proto::Node& node, Scope& scope, const std::function<ValueIds(Scope&)>& lower) {
  Level& level = scope.level();
  Builder& b = level.b;
  const size_t first_node = b.graph().nodes.size();
  // This checks the node as it is written, and tells the types of its results.
  ValueIds results = lower(scope);
  if (needs_rounded_inputs(node)) {
    // A cast to the same type is no conversion. Anything else that gives its input back must give it rounded.
    if (node.op_type.starts_with("Cast")) return results;
    for (ValueId& id : results) {
      if (level.unrounded.contains(id)) id = b.add(Cast{b[id].dtype()}, {id});
    }
    return results;
  }

  std::map<std::string_view, ValueId> narrow;
  for (const std::string_view name : node.inputs) {
    if (name.empty()) continue;
    if (const ValueId x = scope.unpacked_value(name); is_narrow(b[x])) narrow[name] = x;
  }
  const auto was_rounded = [&](const auto& input) { return level.unrounded.contains(input.second); };
  if (narrow.empty() || !(std::ranges::any_of(narrow, was_rounded) || computes_on_narrow(b, first_node))) {
    return results;
  }

  Scope widened(scope, level);
  for (const auto& [name, x] : narrow) {
    const auto found = level.unrounded.find(x);
    widened.define(name, found != level.unrounded.end() ? found->second : cast(b, x, DType::kFloat32));
  }
  const ValueIds wide = lower(widened);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] == kNoValue) continue;
    results[i] = cast(b, wide[i], b[results[i]].dtype());
    if (is_narrow(b[results[i]]) && b[wide[i]].dtype() == DType::kFloat32) level.unrounded[results[i]] = wide[i];
  }
  return results;
}

}  // namespace tercel::formats::onnx
