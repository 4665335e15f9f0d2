#include "base/dtype.h"
#include "base/text.h"
#include "ir/graph.h"
#include "ir/ops/control.h"

namespace tercel::ir {
namespace {

std::string operand_text(const Graph& graph, ValueId id) {
  constexpr size_t kLongestLiteral = 8;
  if (id == kNoValue) return "_";
  const Value& value = graph[id];
  if (!value.constant) return text("%", id);
  if (!value.known || value.known.size() > kLongestLiteral || value.rank() > 1) return text("const ", value.type);
  const std::string elements =
      is_float(value.dtype()) ? join(to_vector<double>(value.known), ",") : join(to_vector<int64_t>(value.known), ",");
  return value.rank() == 0 ? elements : "[" + elements + "]";
}

std::string result_text(const Graph& graph, ValueId id) { return text("%", id, ": ", graph[id].type); }

std::string indented(std::string_view title, const Graph& graph) {
  std::string lines = text("  ", title, ":\n");
  for (const char c : to_text(graph)) lines += lines.back() == '\n' ? std::string("    ") + c : std::string(1, c);
  return lines;
}

std::string subgraphs_text(const Op& op) {
  if (const auto* const choice = op.as<If>())
    return indented("then", *choice->then_branch) + indented("else", *choice->else_branch);
  return op.is<Loop>() ? indented("body", *op.as<Loop>()->body) : "";
}

}  // namespace

std::string to_text(const Graph& graph) {
  std::string listing;
  for (const Port& port : graph.inputs) {
    listing += text(result_text(graph, port.value), " = input ", in_quotes(port.name), "\n");
  }
  for (const Node& node : graph.nodes) {
    std::vector<std::string> results;
    std::vector<std::string> operands;
    for (const ValueId id : node.outputs) results.push_back(result_text(graph, id));
    for (const ValueId id : node.inputs) operands.push_back(operand_text(graph, id));
    const std::string& name = graph[node.output()].name;
    listing += text(join(results, ", "), " = ", node.op.describe(), " (", join(operands, ", "), ")",
                    name.empty() ? "" : "  # " + printable(name), "\n", subgraphs_text(node.op));
  }
  for (const Port& port : graph.outputs) {
    listing += text("output ", in_quotes(port.name), " = ", operand_text(graph, port.value), "\n");
  }
  return listing;
}

}  // namespace tercel::ir
