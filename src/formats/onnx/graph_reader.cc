#include "formats/onnx/graph_reader.h"

#include <algorithm>

#include "formats/onnx/functions.h"
#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/control.h"
#include "formats/onnx/ops/custom.h"
#include "formats/onnx/order.h"
#include "formats/onnx/precision.h"

namespace tercel::formats::onnx {
namespace {

// Functions and copied branches can make a small file stand for any number of nodes.
constexpr size_t kFreeNodes = 100'000;
constexpr size_t kReadsPerNode = 64;
// Of graphs and continuations within each other, each of which takes some of the stack.
constexpr int kMaxDepth = 200;

class Descent {
 public:
  explicit Descent(int& depth) : depth_(depth) {
    if (depth_ == kMaxDepth) fail(ErrorKind::kLimitExceeded, "branches are nested more than ", kMaxDepth, " deep");
    ++depth_;
  }
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { --depth_; }

 private:
  int& depth_;
};

void define_outputs(const proto::Node& node, const ir::ValueIds& results, Scope& scope) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    require(i < results.size(), "the operator has no output ", i);
    scope.define(node.outputs[i], results[i]);
  }
}

void lose_outputs(const proto::Node& node, Scope& scope) {
  for (const std::string_view name : node.outputs) {
    if (!name.empty()) scope.define_lost(name);
  }
}

ir::ValueIds outputs_of(const proto::Graph& graph, Scope& scope) {
  ir::ValueIds values;
  for (const proto::ValueInfo& output : graph.outputs) {
    if (scope.is_lost(output.name)) throw ResultsLost();
    try {
      values.push_back(scope.value(output.name));
    } catch (const Error& error) {
      const bool refused = error.kind() == ErrorKind::kUnsupported;
      fail(error.kind(), "the output ", in_quotes(output.name), refused ? " is not supported with " : ": ",
           error.what());
    }
  }
  return values;
}

}  // namespace

GraphReader::GraphReader(const proto::Model& model, const CustomOperators& custom, Constants& constants,
                         size_t node_count)
    : model_(model), custom_(custom), constants_(constants), nodes_left_(kFreeNodes + kReadsPerNode * node_count) {}

bool GraphReader::knows(const proto::Node& node) const {
  return find_lowering(node) != nullptr || find_function(model_, custom_, node) != nullptr ||
         custom_.contains(node.operator_name());
}

ir::ValueIds GraphReader::read(const proto::Graph& graph, Scope& scope, const Continuation& then) {
  return read_nodes(graph, topological_order(graph), scope, then);
}

ir::ValueIds GraphReader::read_subgraph(const proto::Graph& graph, Scope& outer, Level& level,
                                        const ir::ValueIds& inputs, const Continuation& then) {
  // Old files list initializers as inputs too, after the others.
  require(graph.inputs.size() >= inputs.size(), "expected a subgraph with ", inputs.size(), " inputs, got one with ",
          graph.inputs.size());
  Scope scope(outer, level);
  for (size_t i = 0; i < inputs.size(); ++i) scope.define(graph.inputs[i].name, inputs[i]);
  for (const proto::Tensor& initializer : graph.initializers) scope.define_initializer(initializer);
  for (size_t i = inputs.size(); i < graph.inputs.size(); ++i) {
    require(scope.is_initializer(graph.inputs[i].name), "expected a subgraph with ", inputs.size(),
            " inputs, got one with ", graph.inputs.size());
  }
  const std::string origin = level.b.origin();
  ir::ValueIds results = read(graph, scope, then);
  level.b.set_origin(origin);
  return results;
}

ir::ValueIds GraphReader::read_nodes(const proto::Graph& graph, Nodes nodes, Scope& scope, const Continuation& then) {
  const Descent descent(depth_);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const proto::Node& node = *nodes[i];
    try {
      read_node(graph, node, scope);
    } catch (const RanksDiffer&) {
      left_nodes_behind = true;
      const Continuation tail = [&](Level& level, const ir::ValueIds& results) {
        Scope rest(scope, level);
        in_context(node.describe(), [&] { define_outputs(node, results, rest); });
        return read_nodes(graph, nodes.subspan(i + 1), rest, then);
      };
      return continue_after(scope.call() != nullptr ? bind_to_call(node, scope) : node, scope, tail);
    }
  }
  return then(scope.level(), outputs_of(graph, scope));
}

void GraphReader::read_node(const proto::Graph& graph, const proto::Node& node, Scope& scope) {
  if (nodes_left_-- == 0) fail(ErrorKind::kLimitExceeded, "functions and branches expand to too many nodes");
  const auto refuse = [&](std::string what) {
    refusals.push_back({node.op_type.data(), std::move(what)});
    lose_outputs(node, scope);
  };
  if (!knows(node)) return refuse(node.operator_name());
  const auto is_lost = [&](std::string_view name) { return scope.is_lost(name); };
  if (std::ranges::any_of(node.inputs, is_lost) || std::ranges::any_of(node.captures, is_lost)) {
    return lose_outputs(node, scope);
  }
  if (find_lowering(node) != nullptr && !custom_.contains(node.operator_name())) opset_of(node, scope);

  try {
    for (const std::string_view name : node.captures) {
      require(scope.is_defined(name), "nothing defines ", in_quotes(name));
    }
    scope.level().b.set_origin(node.describe());
    const ir::ValueIds results =
        scope.call() != nullptr ? lower_node(graph, bind_to_call(node, scope), scope) : lower_node(graph, node, scope);
    define_outputs(node, results, scope);
  } catch (const ResultsLost&) {
    lose_outputs(node, scope);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnsupported) return refuse(text(node.operator_name(), " with ", error.what()));
    fail(error.kind() == ErrorKind::kLimitExceeded ? error.kind() : ErrorKind::kInvalidModel, node.describe(), ": ",
         error.what());
  }
}

ir::ValueIds GraphReader::lower_node(const proto::Graph& graph, const proto::Node& node, Scope& scope) {
  if (const auto custom = custom_.find(node.operator_name()); custom != custom_.end()) {
    return lower_custom(node, custom->second, graph, scope, constants_);
  }
  if (find_function(model_, custom_, node) != nullptr) return continue_after(node, scope, just_return);
  int readings = 0;
  return lower_in_full_precision(node, scope, [&](Scope& names) {
    if (++readings > 1) left_nodes_behind = true;
    Context context(node, opset_of(node, scope), names, *this);
    return lower(*find_lowering(node), context);
  });
}

ir::ValueIds GraphReader::continue_after(const proto::Node& node, Scope& scope, const Continuation& then) {
  const proto::Function* function = find_function(model_, custom_, node);
  if (function == nullptr) {
    Context context(node, opset_of(node, scope), scope, *this);
    return lower_if(context, then);
  }

  const std::vector<proto::ValueInfo>& parameters = function->body.inputs;
  require(node.inputs.size() <= parameters.size(), "the function has no input ", parameters.size());
  const FunctionCall call{*function, node};
  Scope body(constants_, scope.level(), &call);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (i < node.inputs.size() && !node.inputs[i].empty()) {
      body.define(parameters[i].name, scope.value(node.inputs[i]));
    } else {
      body.define_absent(parameters[i].name);
    }
  }
  return read(function->body, body, then);
}

int64_t GraphReader::opset_of(const proto::Node& node, const Scope& scope) const {
  const bool is_own = scope.call() != nullptr && scope.call()->function.opsets.contains(node.domain);
  const proto::Opsets& opsets = is_own ? scope.call()->function.opsets : model_.opsets;
  const auto found = opsets.find(node.domain);
  if (found == opsets.end() || found->second < 1) {
    invalid(node.describe(), ": the model imports no opset of the domain ", in_quotes(node.domain));
  }
  if (node.domain == proto::kDefaultDomain && found->second > kNewestOpset) {
    unsupported("opset ", found->second, " is not supported: the newest that Tercel knows is ", kNewestOpset);
  }
  return found->second;
}

}  // namespace tercel::formats::onnx
