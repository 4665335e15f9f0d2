#include "tools/dot.h"

#include <map>
#include <set>

#include "base/text.h"
#include "ir/ops/control.h"

namespace tercel::tools {
namespace {

using namespace ir;

constexpr size_t kLongestLine = 60;  // In bytes.
constexpr size_t kMostWeightsListed = 6;
constexpr size_t kManyNodes = 1000;
// In rows. A longer edge can't be followed by eye, and many of them take minutes to lay out.
constexpr int kLongestEdge = 40;

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

// Long names differ at their ends.
std::string shortened(const std::string& line) {
  if (line.size() <= kLongestLine) return line;
  size_t head = kLongestLine / 3;
  size_t tail = line.size() - (kLongestLine - head);
  while (head > 0 && continues_character(line[head])) --head;
  while (tail < line.size() && continues_character(line[tail])) ++tail;
  return line.substr(0, head) + "..." + line.substr(tail);
}

// Graphviz gives a meaning to backslashes and entities in a string, and passes on two characters that XML forbids.
std::string escaped(std::string_view line) {
  std::string result;
  for (const char c : line) {
    if (c == '"' || c == '\\') result += '\\';
    result += c;
    if (c == '&') result += "amp;";
    if (result.ends_with("\xEF\xBF\xBE") || result.ends_with("\xEF\xBF\xBF")) result.back() = '\xBD';
  }
  return result;
}

std::string label(const std::vector<std::string>& lines) {
  std::vector<std::string> parts;
  for (const std::string& line : lines) {
    if (!line.empty()) parts.push_back(escaped(shortened(printable(line))));
  }
  return text("label=\"", join(parts, "\\n"), "\"");
}

// An origin is an operator, and often a name in quotes after it.
std::vector<std::string> title_lines(const Node& node) {
  if (node.origin.empty()) return {node.op.describe()};
  const size_t name = node.origin.find(" '");
  if (name == std::string::npos) return {node.origin};
  return {node.origin.substr(0, name), node.origin.substr(name + 1)};
}

struct Edge {
  size_t from;
  size_t to;
  std::string type;
};

// The row of each of `count` nodes, about as Graphviz will choose it: just above the first that reads it.
std::vector<int> rows_of(const std::vector<Edge>& edges, size_t count) {
  std::vector<int> rows(count);
  for (const Edge& edge : edges) rows[edge.to] = std::max(rows[edge.to], rows[edge.from] + 1);
  std::vector<bool> is_read(count);
  for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge) {
    const int above = rows[edge->to] - 1;
    rows[edge->from] = is_read[edge->from] ? std::min(rows[edge->from], above) : above;
    is_read[edge->from] = true;
  }
  return rows;
}

class Drawing {
 public:
  std::string of(const Graph& graph) && {
    add_graph(graph);
    // Graphviz takes minutes to straighten a large network, unless it is stopped early.
    const char* const effort = titles_.size() < kManyNodes ? "nslimit=4" : "nslimit=0.25";
    return text("digraph model {\n", "graph [fontname=Helvetica, fontsize=10, ranksep=0.25, mclimit=0.5, ", effort,
                "];\n",
                "node [fontname=Helvetica, fontsize=10, shape=box, style=\"filled,rounded\", fillcolor=\"#e8eef7\"];\n",
                "edge [fontname=Helvetica, fontsize=8, arrowsize=0.6];\n", text_, "}\n");
  }

 private:
  struct Box {
    size_t id;
    std::vector<std::string> lines;
    std::set<ValueId> operands;
    size_t weights = 0;
  };

  size_t add_node(const char* style, const std::vector<std::string>& lines) {
    text_ += text("n", titles_.size(), " [", style, ", ", label(lines), "];\n");
    titles_.push_back(lines[0]);
    return titles_.size() - 1;
  }

  size_t add_port(const Graph& graph, const Port& port) {
    return add_node("shape=ellipse, fillcolor=\"#fdf0d5\"", {port.name, to_text(graph[port.value].type)});
  }

  void add_edge(size_t from, size_t to, const std::string& type) {
    text_ += text("n", from, " -> n", to, " [", label({" " + type}), "];\n");
  }

  // A long one is cut, and each of its ends names the other.
  void add_edges(const std::vector<Edge>& edges) {
    const std::vector<int> rows = rows_of(edges, titles_.size());
    for (const auto& [from, to, type] : edges) {
      if (rows[to] - rows[from] <= kLongestEdge) {
        add_edge(from, to, type);
      } else {
        add_edge(from, add_node("shape=plain, style=solid", {"to " + titles_[to]}), type);
        add_edge(add_node("shape=plain, style=solid", {"from " + titles_[from]}), to, type);
      }
    }
  }

  void add_nested(size_t caller, const char* role, const Graph& graph) {
    const auto [first_node, is_new] = nested_.emplace(&graph, titles_.size());
    if (is_new) {
      text_ += text("subgraph cluster", nested_.size(), " {\n", label({role}), "; style=dashed;\n");
      add_graph(graph);
      text_ += "}\n";
    }
    if (first_node->second < titles_.size())
      text_ += text("n", caller, " -> n", first_node->second, " [style=dashed];\n");
  }

  void add_operands(const Graph& graph, const Node& node, const std::map<ValueId, size_t>& makers, Box& box,
                    std::vector<Edge>& edges) {
    for (const ValueId id : node.inputs) {
      if (id == kNoValue || !box.operands.insert(id).second) continue;
      const Value& value = graph[id];
      if (!value.constant) {
        if (makers.at(id) != box.id) edges.push_back({makers.at(id), box.id, to_text(value.type)});
      } else if (!value.name.empty() && ++box.weights <= kMostWeightsListed) {
        box.lines.push_back(to_text(value.type));
      }
    }
  }

  void add_graph(const Graph& graph) {
    std::map<ValueId, size_t> makers;
    for (const Port& port : graph.inputs) makers[port.value] = add_port(graph, port);

    std::map<std::string, Box> boxes;
    std::vector<Edge> edges;
    for (const Node& node : graph.nodes) {
      const std::string key = node.origin.empty() ? to_text(node.output()) : node.origin;
      const auto [place, is_new] = boxes.emplace(key, Box{titles_.size(), title_lines(node)});
      Box& box = place->second;
      if (is_new) titles_.push_back(box.lines[0]);
      add_operands(graph, node, makers, box, edges);
      for (const ValueId id : node.outputs) makers[id] = box.id;
      if (const auto* const loop = node.op.as<Loop>()) add_nested(box.id, "body", *loop->body);
      if (const auto* const choice = node.op.as<If>()) {
        add_nested(box.id, "then", *choice->then_branch);
        add_nested(box.id, "else", *choice->else_branch);
      }
    }
    for (auto& [origin, box] : boxes) {
      if (box.weights > kMostWeightsListed)
        box.lines.push_back(text("and ", box.weights - kMostWeightsListed, " more"));
      text_ += text("n", box.id, " [", label(box.lines), "];\n");
    }

    for (const Port& port : graph.outputs) {
      const size_t id = add_port(graph, port);
      if (makers.contains(port.value)) edges.push_back({makers[port.value], id, to_text(graph[port.value].type)});
    }
    add_edges(edges);
  }

  std::string text_;
  std::vector<std::string> titles_;        // Of the nodes so far.
  std::map<const Graph*, size_t> nested_;  // With the first node of each.
};

}  // namespace

std::string dot_text(const Graph& graph) { return Drawing().of(graph); }

}  // namespace tercel::tools
