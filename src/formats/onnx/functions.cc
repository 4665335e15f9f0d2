#include "formats/onnx/functions.h"

#include <algorithm>

#include "base/check.h"

namespace tercel::formats::onnx {
namespace {

class Walk {
 public:
  Walk(const proto::Model& model, const CustomOperators& custom) : model_(model), custom_(custom) {}

  void visit(const proto::Graph& graph, int depth) {
    proto::check_nesting(depth);
    for (const proto::Node& node : graph.nodes) {
      nodes.push_back(&node);
      for (const proto::Attribute& attribute : node.attributes) {
        if (attribute.graph) visit(*attribute.graph, depth + 1);
      }
      const proto::Function* function = find_function(model_, custom_, node);
      if (function == nullptr) continue;
      const auto [entry, is_new] = finished_.emplace(function, false);
      require(is_new || entry->second, "the function ", node.operator_name(), " calls itself");
      if (is_new) visit(function->body, depth + 1);
      entry->second = true;
    }
  }

  std::vector<const proto::Node*> nodes;

 private:
  const proto::Model& model_;
  const CustomOperators& custom_;
  std::map<const proto::Function*, bool> finished_;
};

const proto::Attribute* find_in(const std::vector<proto::Attribute>& attributes, std::string_view name) {
  const auto found = std::ranges::find(attributes, name, &proto::Attribute::name);
  return found != attributes.end() ? &*found : nullptr;
}

}  // namespace

const proto::Function* find_function(const proto::Model& model, const CustomOperators& custom,
                                     const proto::Node& node) {
  const auto found = model.functions.find({node.domain, node.op_type, node.overload});
  return found != model.functions.end() && !custom.contains(node.operator_name()) ? &found->second : nullptr;
}

std::vector<const proto::Node*> reachable_nodes(const proto::Model& model, const CustomOperators& custom) {
  Walk walk(model, custom);
  walk.visit(model.graph, 0);
  return std::move(walk.nodes);
}

proto::Node bind_to_call(const proto::Node& node, Scope& scope) {
  proto::Node bound = node;
  for (std::string_view& name : bound.inputs) {
    if (scope.is_absent(name)) name = {};
  }
  bound.attributes.clear();
  for (const proto::Attribute& attribute : node.attributes) {
    const proto::Attribute* value = &attribute;
    if (!attribute.reference.empty()) {
      value = find_in(scope.call()->node.attributes, attribute.reference);
      if (value == nullptr) value = find_in(scope.call()->function.defaults, attribute.reference);
      if (value == nullptr) continue;
      // Its names would be those of the caller.
      if (value->graph) unsupported("a graph that is passed to a function");
    }
    bound.attributes.emplace_back(*value).name = attribute.name;
  }
  return bound;
}

}  // namespace tercel::formats::onnx
