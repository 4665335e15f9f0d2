// Branches and loops. A subgraph sees nothing but its inputs.
#include "ir/ops/control.h"
#include "formats/tflite/writer/nodes.h"
#include "passes/optimize.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using namespace writing;

// A graph with inputs of these types, of which `build` makes the outputs.
template <class Build>
Graph graph_on(const std::vector<TensorType>& types, const Build& build) {
  Builder b;
  ValueIds inputs;
  for (const TensorType& type : types) inputs.push_back(b.input("", type));
  for (const ValueId id : build(b, inputs)) b.output("", id);
  return passes::tidy(b.graph());
}

// The operands that are handed to the subgraphs.
class Passed {
 public:
  explicit Passed(NodeWriter& w) : w_(w) {}

  Handles handles;
  std::vector<TensorType> types;

  void add(Handle handle, const TensorType& type) {
    handles.push_back(handle);
    types.push_back(type);
  }

  // Passes those of the site's operands from `first_operand` on that the graph reads, from `first_input` on. Returns
  // the position of each, or -1.
  std::vector<int64_t> add_used(const Site& site, size_t first_operand, const Graph& graph, size_t first_input) {
    const Uses uses(graph);
    std::vector<int64_t> positions;
    for (const Port& port : std::span(graph.inputs).subspan(first_input)) {
      const size_t index = first_operand + positions.size();
      positions.push_back(uses.count(port.value) > 0 ? std::ssize(handles) : -1);
      if (positions.back() >= 0) add(w_.exact(site, index), graph[port.value].type);
    }
    return positions;
  }

 private:
  NodeWriter& w_;
};

ValueIds picked(const ValueIds& values, const std::vector<int64_t>& positions) {
  ValueIds some;
  for (const int64_t position : positions) some.push_back(position >= 0 ? values[position] : kNoValue);
  return some;
}

Handles add_call(NodeWriter& w, schema::Builtin code, const Handles& inputs, const std::vector<TensorType>& results,
                 Options options) {
  Handles outputs;
  for (const TensorType& type : results) outputs.push_back(w.tensor(type));
  w.subgraph->operators.push_back({code, inputs, outputs, options});
  return outputs;
}

Handles write_if(NodeWriter& w, const Site& site, const If& op) {
  Passed passed(w);
  std::array<std::vector<int64_t>, 2> positions;
  for (const bool condition : {true, false})
    positions.at(condition) = passed.add_used(site, op.first_operand(condition), *op.branch(condition), 0);
  const auto branch = [&](bool condition, const std::string& name) {
    const auto build = [&](Builder& b, const ValueIds& inputs) {
      return inline_graph(b, *op.branch(condition), picked(inputs, positions.at(condition)));
    };
    return w.add_subgraph(graph_on(passed.types, build), name);
  };
  const int32_t then_branch = branch(true, "then");
  const int32_t else_branch = branch(false, "else");

  std::vector<TensorType> results;
  while (results.size() < site.node.outputs.size()) results.push_back(site.result(results.size()).type);
  passed.handles.insert(passed.handles.begin(), w.exact(site, 0));
  return add_call(w, schema::Builtin::IF, passed.handles, results,
                  schema::CreateIfOptions(w.out, then_branch, else_branch));
}

// WHILE carries (iteration, condition, trips, carried..., fixed...).
Handles write_loop(NodeWriter& w, const Site& site, const Loop& op) {
  enum : uint8_t { kIteration, kCondition, kTrips, kFirstCarried };
  const Graph& body = *op.body;
  const Handles limits = w.derive(site, [](Builder& b, const Node& node) {
    return ValueIds{b.scalar(DType::kInt64, 0), reshape(b, node.input(1), {}), reshape(b, node.input(0), {})};
  });
  Passed passed(w);
  for (const Handle limit : limits) passed.add(limit, w.type_of(limit));
  std::vector<int64_t> positions{kIteration};
  for (size_t i = 0; i < op.carried; ++i) {
    positions.push_back(std::ssize(passed.handles));
    passed.add(w.exact(site, Loop::kFirstCarried + i), site.result(i).type);
  }
  std::ranges::copy(passed.add_used(site, Loop::kFirstCarried + op.carried, body, 1 + op.carried),
                    std::back_inserter(positions));

  const auto goes_on = [](Builder& b, const ValueIds& values) {
    return ValueIds{(Term(b, values[kIteration]) < Term(b, values[kTrips])) & Term(b, values[kCondition])};
  };
  const auto iterate = [&](Builder& b, ValueIds values) {
    const ValueIds results = inline_graph(b, body, picked(values, positions));
    values[kIteration] = Term(b, values[kIteration]) + 1.0;
    if (b[results[0]].scalar() != 1.0) values[kCondition] = reshape(b, results[0], {});
    std::ranges::copy(std::span(results).subspan(1), values.begin() + kFirstCarried);
    return values;
  };
  const int32_t condition = w.add_subgraph(graph_on(passed.types, goes_on), "condition");
  const int32_t step = w.add_subgraph(graph_on(passed.types, iterate), "body");
  const Handles last = add_call(w, schema::Builtin::WHILE, passed.handles, passed.types,
                                schema::CreateWhileOptions(w.out, condition, step));
  return {last.begin() + kFirstCarried, last.begin() + kFirstCarried + static_cast<int64_t>(op.carried)};
}

}  // namespace

Handles write_control(NodeWriter& w, Site& site) {
  if (const auto* const op = site.as<If>()) return write_if(w, site, *op);
  const Loop& loop = *site.as<Loop>();
  return site.node.outputs.size() > loop.carried ? w.expand(site, without_stacks) : write_loop(w, site, loop);
}

}  // namespace tercel::formats::tflite
