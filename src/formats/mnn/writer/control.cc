// Branches and loops. A subgraph sees nothing around it, and has constants of its own.
#include "ir/ops/control.h"

#include "formats/mnn/writer/nodes.h"

namespace tercel::formats::mnn {

using namespace ir;

std::string NodeWriter::add_subgraph(const std::function<void(DraftGraph& graph)>& fill) {
  Scope outer = std::exchange(scope_, {});
  try {
    fill(scope_.graph);
  } catch (const Error&) {
    scope_ = std::move(outer);
    throw;
  }
  scope_.graph.name = text("subgraph_", draft_.subgraphs.size());
  draft_.subgraphs.push_back(std::exchange(scope_, std::move(outer)).graph);
  return draft_.subgraphs.back().name;
}

// Each operand lists the names that it has in the branches.
Handles NodeWriter::write_if(const Site& site) {
  const If& op = *site.as<If>();
  Handles operands{plain(site, 0)};
  std::vector<flatbuffers::Offset<schema::Names>> aliases{schema::CreateNames(file())};
  const auto branch = [&](bool condition) {
    const Graph& graph = *op.branch(condition);
    const Uses uses(graph);
    const auto is_read = [&](size_t index) { return uses.count(graph.inputs[index].value) > 0; };
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      if (is_read(i)) operands.push_back(plain(site, op.first_operand(condition) + i));
    }
    return file().CreateString(add_subgraph([&](DraftGraph& subgraph) {
      Handles inputs(graph.inputs.size(), kNoHandle);
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (!is_read(i)) continue;
        inputs[i] = add_subgraph_input(graph[graph.inputs[i].value].type);
        const std::string name = text("tercel_branch_input_", inputs[i]);
        name_port(inputs[i], name);
        aliases.push_back(schema::CreateNames(file(), file().CreateVectorOfStrings({name})));
      }
      for (const Handle output : write(graph, inputs)) subgraph.outputs.push_back(in_form(output, Form::kPlain));
    }));
  };
  const auto then_graph = branch(true);
  const auto else_graph = branch(false);
  const DraftTable table = schema::CreateIfParam(file(), then_graph, else_graph, file().CreateVector(aliases));
  return add_node(OpType::If, std::move(operands), site.node.outputs.size(), table);
}

// Without a graph for its condition, a While is ONNX's Loop. What the body only reads is carried along unchanged.
Handles NodeWriter::write_loop(const Site& site) {
  const Loop& op = *site.as<Loop>();
  const Graph& body = *op.body;
  const auto carried = static_cast<int64_t>(op.carried);
  const auto fixed = std::ssize(body.inputs) - 1 - carried;
  Handles operands{site.has(0) ? plain(site, 0) : scalar(DType::kInt32, std::numeric_limits<int32_t>::max()),
                   site.has(1) ? plain(site, 1) : scalar(DType::kBool, 1)};
  while (operands.size() < site.size()) operands.push_back(plain(site, operands.size()));

  const std::string name = add_subgraph([&](DraftGraph& subgraph) {
    Handles inputs;
    for (const Port& port : body.inputs) {
      inputs.push_back(add_subgraph_input(body[port.value].type));
      if (inputs.size() == 1) add_subgraph_input({DType::kBool});
    }
    for (Handle output : write(body, inputs)) {
      // MNN counts in the tensor itself.
      if (output == inputs[0]) output = binary(schema::BinaryKind::ADD, output, scalar(DType::kInt32, 0));
      subgraph.outputs.push_back(in_form(output, Form::kPlain));
    }
    subgraph.outputs.insert(subgraph.outputs.begin() + 1 + carried, inputs.end() - fixed, inputs.end());
  });
  Handles results = add_node(OpType::While, std::move(operands), site.node.outputs.size() + fixed,
                             schema::CreateWhileParam(file(), 0, file().CreateString(name)));
  results.erase(results.begin() + carried, results.begin() + carried + fixed);
  return results;
}

}  // namespace tercel::formats::mnn
