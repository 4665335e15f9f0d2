// Branches and loops.
#include "formats/mnn/ops/control.h"

#include <algorithm>
#include <array>
#include <map>

#include "formats/common/branches.h"
#include "formats/mnn/graph.h"
#include "formats/mnn/lowering.h"
#include "formats/refusals.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using Variables = std::map<std::string_view, Operand>;

ValueId only_element(Builder& b, const Operand& x, std::string_view what) {
  const bool may_be_one = std::ranges::all_of(b[x.value].dims(), [](const Dim& dim) { return dim.may_be(1); });
  require(!x.array && may_be_one, "expected one element as ", what, ", got ", b[x.value].type);
  return b[x.value].rank() == 0 ? x.value : reshape(b, x.value, {});
}

ValueId truth_of(Builder& b, const Operand& x) {
  const ValueId number = only_element(b, x, "the condition");
  return binary(b, BinaryKind::kLess, b.scalar(b[number].dtype(), 0), number);
}

bool is_unwritten(const Operand& x) { return x.array && x.array->form == Array::kUnwritten; }

// Only whole values pass out of a branch or on to the next iteration.
Operand as_one_value(Builder& b, const Operand& x) { return x.array && !is_unwritten(x) ? stacked(b, x, {}) : x; }

Operand with_value(Operand x, ValueId value) {
  x.value = value;
  return x;
}

ValueIds values_of(const Operands& operands) {
  ValueIds values;
  for (const Operand& x : operands) values.push_back(x.value);
  return values;
}

// The operator's inputs, under the names that its subgraphs know them by.
Variables name_inputs(Context& c, const Tables<schema::Names>* aliases) {
  Variables variables;
  for (size_t i = 0; const schema::Names* names : items(aliases)) {
    for (const flatbuffers::String* name : items(names->names())) variables[view(name)] = c.operand(i);
    ++i;
  }
  return variables;
}

using Positions = std::map<std::string_view, size_t>;

Positions outputs_by_name(const Body& body) {
  Positions positions;
  for (size_t i = 0; const int32_t tensor : items(body.subgraph->outputs()))
    positions.emplace(body.name_of(tensor), i++);
  return positions;
}

size_t position_of(const Positions& outputs, std::string_view name) {
  if (!outputs.contains(name)) invalid("its subgraph has no output ", in_quotes(abbreviated(name)));
  return outputs.at(name);
}

// `own` are values of the nested graph, and hide those of `outer`.
Operands call_by_name(Context& c, const Body& body, Nested& nested, const Variables& outer, const Variables& own = {}) {
  Operands inputs;
  for (const int32_t tensor : items(body.subgraph->inputs())) {
    const std::string_view name = body.name_of(tensor);
    inputs.push_back(own.contains(name)     ? own.at(name)
                     : outer.contains(name) ? capture(nested, outer.at(name))
                                            : Operand());
  }
  return read_subgraph(c.reading, nested.b, body, inputs);
}

// `side` is 0 for the branch that a true condition takes, and 1 for the other.
Operands read_branch(Context& c, size_t side, Nested& nested) {
  const auto& table = c.parameters<schema::IfParam>();
  const Body& body = c.reading.file.subgraph(view(side == 0 ? table.then_graph() : table.else_graph()));
  Operands results = call_by_name(c, body, nested, name_inputs(c, table.inputs()));
  if (table.outputs() != nullptr) {
    const Positions positions = outputs_by_name(body);
    Operands named;
    for (const schema::Names* pair : *table.outputs()) {
      require(items(pair->names()).size() == 2, "expected two names for each output");
      named.push_back(results[position_of(positions, view(pair->names()->Get(side)))]);
    }
    results = std::move(named);
  }
  require(results.size() >= c.output_count(), "it has ", c.output_count(), " outputs, but a branch has ",
          results.size());
  results.resize(c.output_count());
  return results;
}

Operands lower_plain_if(Context& c) {
  return lower_if(c, [](Nested& /*branch*/, const Operands& outputs) { return outputs; });
}

struct Iteration {
  ValueId condition;
  Operands carried;
  Operands items;
};
using BuildIteration = std::function<Iteration(Nested& body, ValueId number, const Operands& carried)>;

bool is_single(const Value& x) { return x.type.is_static() && x.type.size() == 1; }

// ir::add_loop for operands. Only its body shows what an array will hold, and whether a counter is a scalar or a list
// of one. The loop is then built anew from initial values that agree.
Operands add_operand_loop(Builder& b, ValueId trips, ValueId condition, Operands initial, const BuildIteration& build) {
  struct Adapted : std::exception {};
  for (Operand& x : initial) x = as_one_value(b, x);
  Operands results;
  const auto iterate = [&](Nested& body, ValueId number, const ValueIds& values) {
    Operands carried = initial;
    for (size_t i = 0; i < values.size(); ++i) carried[i].value = values[i];
    Iteration next = build(body, number, carried);
    bool adapted = false;
    for (size_t i = 0; i < values.size(); ++i) {
      Operand& x = next.carried[i] = as_one_value(body.b, next.carried[i]);
      require(x.array.has_value() == initial[i].array.has_value(), "its body mixes up tensors and tensor arrays");
      if (is_unwritten(x) && !is_unwritten(initial[i])) x = stacked(body.b, x, body.b[values[i]].type);
      const Value& before = b[initial[i].value];
      const Value& after = body.b[x.value];
      if (is_unwritten(initial[i]) && !is_unwritten(x)) {
        initial[i] = with_value(x, stacked(b, initial[i], after.type).value);
        adapted = true;
      } else if (before.rank() != after.rank() && is_single(before) && is_single(after)) {
        initial[i].value = reshape(b, initial[i].value, after.type.shape());
        adapted = true;
      }
    }
    if (adapted) throw Adapted();
    if (std::ranges::any_of(next.items, [](const Operand& x) { return x.array.has_value(); })) {
      unsupported("a tensor array as a result of each iteration");
    }
    results = next.carried;
    results.insert(results.end(), next.items.begin(), next.items.end());
    return LoopStep{next.condition, values_of(next.carried), values_of(next.items)};
  };
  while (true) {
    try {
      const ValueIds values = add_loop(b, trips, condition, values_of(initial), iterate);
      for (size_t i = 0; i < values.size(); ++i) results[i].value = values[i];
      return results;
    } catch (const Adapted&) {
      continue;
    }
  }
}

// For each tensor that is only a copy of another, the one that it started as.
std::map<int32_t, int32_t> originals_in(const Body& body) {
  std::map<int32_t, int32_t> originals;
  for (const schema::Op* op : *body.operators) {
    if (op->type() == schema::OpType::Input) continue;
    for (size_t i = 0; i < items(op->outputs()).size(); ++i) {
      const bool is_copy = op->type() == schema::OpType::Identity && i < items(op->inputs()).size();
      const int32_t source = is_copy ? op->inputs()->Get(i) : -1;
      originals[op->outputs()->Get(i)] = originals.contains(source) ? originals[source] : source;
    }
  }
  return originals;
}

// (trips, condition, values...) -> (values..., stacked items...), as ONNX's Loop. The body takes the number of the
// iteration, the condition and the values, and gives a condition, the values and the items.
Operands lower_counted_loop(Context& c, const Body& body) {
  constexpr size_t kFirstValue = 2;
  const ValueId trips = cast(c.b, only_element(c.b, c.operand(0), "the number of trips"), DType::kInt64);
  const ValueId starts = truth_of(c.b, c.operand(1));
  const size_t count = c.input_count() - kFirstValue;
  const auto& takes = items(body.subgraph->inputs());
  const auto& gives = items(body.subgraph->outputs());
  require(takes.size() == c.input_count() && gives.size() > count, "it has ", c.input_count(),
          " inputs, but its body takes ", takes.size(), " and gives ", gives.size());

  // What the body only hands on, such as weights, stays what it is.
  const std::map<int32_t, int32_t> originals = originals_in(body);
  Operands results;
  Operands initial;
  std::vector<size_t> changing;
  for (size_t i = 0; i < count; ++i) {
    results.push_back(c.operand(kFirstValue + i));
    const int32_t given = gives[1 + i];
    if ((originals.contains(given) ? originals.at(given) : given) == takes[kFirstValue + i]) continue;
    changing.push_back(i);
    initial.push_back(results[i]);
  }

  bool goes_on = false;
  const auto iterate = [&](Nested& nested, ValueId number, const Operands& carried) {
    Operands inputs = {{cast(nested.b, number, DType::kInt32)}, capture(nested, c.operand(1))};
    for (size_t i = 0, next = 0; i < count; ++i) {
      inputs.push_back(std::ranges::binary_search(changing, i) ? carried[next++] : capture(nested, results[i]));
    }
    const Operands outputs = read_subgraph(c.reading, nested.b, body, inputs);
    Iteration next{truth_of(nested.b, outputs[0]), {}, {outputs.begin() + 1 + std::ssize(results), outputs.end()}};
    for (const size_t i : changing) next.carried.push_back(outputs[1 + i]);
    goes_on = nested.b[next.condition].scalar() == 1;
    return next;
  };
  const Operands last = add_operand_loop(c.b, trips, starts, initial, iterate);
  for (size_t i = 0; i < changing.size(); ++i) results[changing[i]] = last[i];
  for (size_t i = changing.size(); i < last.size(); ++i) {
    const ValueId stack = results.emplace_back(last[i]).value;
    if (!goes_on || c.b[starts].scalar() != 1) continue;
    // The loop doesn't say how many items it stacks.
    const ValueId length = binary(c.b, BinaryKind::kMax, trips, c.b.integers({0}));
    results.back().value = reshape_to(c.b, stack, {length, sizes_of(c.b, stack, 1, c.b[stack].rank())});
  }
  return results;
}

// As TensorFlow's: both subgraphs read variables by name, and each iteration assigns some of them.
Operands lower_conditional_loop(Context& c, const Body& condition, const Body& body) {
  const auto& table = c.parameters<schema::WhileParam>();
  require(items(condition.subgraph->outputs()).size() > 0, "its condition has no output");
  Variables variables = name_inputs(c, table.inputs());
  const Positions of_body = outputs_by_name(body);
  const Positions of_condition = outputs_by_name(condition);
  std::map<std::string_view, std::string_view> target_of;
  std::vector<std::string_view> sources;
  std::vector<std::string_view> targets;
  Operands initial;
  for (const schema::Names* pair : items(table.updates())) {
    require(items(pair->names()).size() == 2, "expected two names for each update");
    const std::string_view source = view(pair->names()->Get(0));
    const std::string_view target = view(pair->names()->Get(1));
    if (!variables.contains(target) || !(of_body.contains(source) || of_condition.contains(source))) continue;
    target_of[source] = target;
    sources.push_back(source);
    targets.push_back(target);
    initial.push_back(variables[target]);
  }

  // An output is a variable, or else what the body gave last under that name.
  std::vector<std::string_view> outputs;
  std::vector<size_t> unassigned;
  for (const flatbuffers::String* alias : items(table.outputs())) {
    std::string_view& name = outputs.emplace_back(view(alias));
    if (variables.contains(name)) continue;
    if (target_of.contains(name)) {
      name = target_of[name];
    } else {
      unassigned.push_back(position_of(of_body, name));
    }
  }

  const auto assign = [&](Variables to, const Operands& values) {
    for (size_t i = 0; i < targets.size(); ++i) to[targets[i]] = values[i];
    return to;
  };
  const auto iterate = [&](Nested& nested, ValueId /*number*/, const Operands& carried) {
    const auto call = [&](const Body& graph, const Operands& values) {
      return call_by_name(c, graph, nested, variables, assign({}, values));
    };
    const Operands results = call(body, carried);
    Iteration next{};
    for (const std::string_view source : sources) {
      next.carried.push_back(of_body.contains(source) ? results[of_body.at(source)] : call(condition, carried)[0]);
    }
    for (const size_t position : unassigned) next.items.push_back(results[position]);
    next.condition = truth_of(nested.b, call(condition, next.carried)[0]);
    return next;
  };
  Nested in_place(c.b, c.b);
  const ValueId starts = truth_of(c.b, call_by_name(c, condition, in_place, variables)[0]);
  const Operands last = add_operand_loop(c.b, kNoValue, starts, initial, iterate);
  variables = assign(variables, last);
  Operands results;
  for (size_t item = targets.size(); const std::string_view name : outputs) {
    const bool is_variable = variables.contains(name);
    Operand& result = results.emplace_back(is_variable ? variables[name] : last[item++]);
    if (!is_variable) result.value = c.b.add(Gather{}, {result.value, c.b.scalar(DType::kInt64, -1)});
  }
  return results;
}

Operands lower_while(Context& c) {
  if (c.find_parameters<schema::LoopParam>() != nullptr) return lower_command_loop(c);
  const auto& table = c.parameters<schema::WhileParam>();
  const Body& body = c.reading.file.subgraph(view(table.body()));
  if (table.condition() != nullptr)
    return lower_conditional_loop(c, c.reading.file.subgraph(view(table.condition())), body);
  std::optional<Operands> layer = lower_cell_loop(c, body);
  return layer ? *std::move(layer) : lower_counted_loop(c, body);
}

constexpr Lowering kControlLowerings[] = {{schema::OpType::If, lower_plain_if}, {schema::OpType::While, lower_while}};

}  // namespace

Operands lower_if(Context& c, const std::function<Operands(Nested& branch, const Operands& outputs)>& then) {
  const ValueId condition = truth_of(c.b, c.operand(0));
  if (const std::optional<double> known = c.b[condition].scalar()) {
    Nested in_place(c.b, c.b);
    return then(in_place, read_branch(c, *known != 0 ? 0 : 1, in_place));
  }

  std::array<Operands, 2> results;
  std::map<size_t, TensorType> stacks;  // Of the arrays that either branch has written to.
  const auto read = [&](size_t side) {
    const size_t refusals_before = c.reading.refusals.size();
    Branch branch = try_branch(c.b, [&](Nested& nested) {
      results.at(side) = then(nested, read_branch(c, side, nested));
      for (size_t i = 0; Operand & x : results.at(side)) {
        x = is_unwritten(x) && stacks.contains(i) ? stacked(nested.b, x, stacks[i]) : as_one_value(nested.b, x);
        if (x.array && !is_unwritten(x)) stacks[i] = nested.b[x.value].type;
        ++i;
      }
      return values_of(results.at(side));
    });
    if (branch.fault) c.reading.refusals.resize(refusals_before);
    return branch;
  };
  Branch yes = read(0);
  const size_t written = stacks.size();
  const Branch no = read(1);
  if (stacks.size() > written) yes = read(0);
  const ValueIds values = join_branches(c.b, condition, yes, no);
  Operands& joined = results[yes.graph ? 0 : 1];
  for (size_t i = 0; i < values.size(); ++i) {
    require(!no.graph || joined[i].array.has_value() == results[1][i].array.has_value(),
            "its branches give a tensor and a tensor array");
    joined[i].value = values[i];
  }
  return joined;
}

Lowerings control_lowerings() { return kControlLowerings; }

}  // namespace tercel::formats::mnn
