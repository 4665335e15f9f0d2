// Operators that call subgraphs. The variables that a branch or loop assigns are further results of it.
#include <algorithm>
#include <array>

#include "formats/tflite/lowering.h"
#include "formats/tflite/subgraph.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;

ValueIds inputs_from(Context& c, size_t first) {
  ValueIds values;
  for (size_t i = first; i < c.input_count(); ++i) values.push_back(c.input(i));
  return values;
}

bool is_handle(const schema::Tensor& tensor) { return tensor.type() == schema::TensorType::RESOURCE; }

// Which variables a subgraph assigns only shows as it is read. The operator is built anew whenever more turn up.
class Assigned {
 public:
  explicit Assigned(Context& c) : state_(c.scope.state), variables_(c.scope.reading.assigned[&c.op()]) {}

  // `build` gives the operator's own results, then the variables' values.
  template <class Build>
  ValueIds thread_through(const Build& build) {
    while (true) {
      try {
        return take(build(), state_);
      } catch (const Incomplete&) {
        continue;
      }
    }
  }

  // The values, then those of the variables.
  ValueIds append(ValueIds values, State& state) const {
    for (const size_t variable : variables_) values.push_back(state.read(variable));
    return values;
  }
  // The reverse.
  ValueIds take(ValueIds values, State& state) const {
    const size_t own = values.size() - variables_.size();
    for (size_t i = own; const size_t variable : variables_) state.write(variable, values[i++]);
    values.resize(own);
    return values;
  }
  // As `append`, at the end of a branch or body.
  ValueIds finish(ValueIds values, State& inner) {
    const size_t known = variables_.size();
    variables_.insert(inner.written().begin(), inner.written().end());
    if (variables_.size() > known) throw Incomplete();
    return append(std::move(values), inner);
  }

 private:
  struct Incomplete : std::exception {};

  State& state_;
  std::set<size_t>& variables_;
};

ValueIds lower_if(Context& c) {
  const std::vector<const schema::Subgraph*> branches = c.scope.reading.file.callees_of(c.op());
  const ValueId condition = c.input(0);
  require(c.b[condition].dtype() == DType::kBool, "expected one bool as the condition, got ", c.b[condition].type);
  const ValueIds inputs = inputs_from(c, 1);
  if (const std::optional<double> known = c.b[condition].scalar()) {
    return read_inline(c.scope, *branches[*known != 0 ? 0 : 1], inputs);
  }

  Assigned assigned(c);
  std::array<std::vector<std::optional<double>>, 2> scalars;
  const auto branch = [&](size_t which) {
    return [&, which](Nested& nested) {
      State state(c.scope.state, nested);
      ValueIds captured = inputs;
      for (ValueId& id : captured) id = nested.capture(id);
      const ValueIds outputs = read_inline({c.scope.reading, nested.b, state}, *branches[which], captured);
      require(outputs.size() == c.output_count(), "it has ", c.output_count(), " outputs, but a branch has ",
              outputs.size());
      scalars[which].clear();
      for (const ValueId id : outputs) scalars[which].push_back(nested.b[id].scalar());
      return assigned.finish(outputs, state);
    };
  };
  ValueIds results = assigned.thread_through([&] { return add_if(c.b, condition, branch(0), branch(1)); });
  for (size_t i = 0; i < results.size(); ++i) {
    const std::optional<double> handle = scalars[0][i];
    if (is_handle(c.output_tensor(i)) && handle && handle == scalars[1][i])
      results[i] = c.b.scalar(kHandleType, *handle);
  }
  return results;
}

ValueId read_condition(const Scope& scope, const schema::Subgraph& subgraph, const ValueIds& inputs) {
  const ValueIds outputs = read_inline(scope, subgraph, inputs);
  require(outputs.size() == 1, "expected one output of its condition, got ", outputs.size());
  return outputs[0];
}

// The positions of the operands that an iteration may change. The others, such as weights, stay what they are.
std::vector<size_t> carried_positions(Context& c, const schema::Subgraph& body) {
  const auto& inputs = items(body.inputs());
  const auto& outputs = items(body.outputs());
  require(inputs.size() == c.input_count() && outputs.size() == c.input_count(), "it has ", c.input_count(),
          " inputs, but its body takes ", inputs.size(), " and gives ", outputs.size());
  std::vector<size_t> positions;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool stays = inputs[i] == outputs[i] && !body.tensors()->Get(inputs[i])->is_variable();
    if (!stays && !is_handle(c.input_tensor(i))) positions.push_back(i);
  }
  return positions;
}

ValueIds lower_while(Context& c) {
  if (c.scope.reading.initializing) unsupported("a place in a subgraph of CALL_ONCE");  // Loading must end.
  const std::vector<const schema::Subgraph*> callees = c.scope.reading.file.callees_of(c.op());
  const schema::Subgraph& condition = *callees[0];
  const schema::Subgraph& body = *callees[1];
  const ValueIds inputs = inputs_from(c, 0);
  const std::vector<size_t> positions = carried_positions(c, body);
  const auto carried_of = [&](const ValueIds& all) {
    ValueIds carried;
    for (const size_t position : positions) carried.push_back(all[position]);
    return carried;
  };
  const auto with_carried = [&](const ValueIds& carried) {
    ValueIds all = inputs;
    for (size_t i = 0; i < positions.size(); ++i) all[positions[i]] = carried[i];
    return all;
  };

  Assigned assigned(c);
  const auto iterate = [&](Nested& nested, ValueId /*iteration*/, const ValueIds& carried) {
    State state(c.scope.state, nested);
    const Scope scope{c.scope.reading, nested.b, state};
    ValueIds before = with_carried(assigned.take(carried, state));
    for (size_t i = 0; i < before.size(); ++i) {
      if (!std::ranges::binary_search(positions, i)) before[i] = nested.capture(before[i]);
    }
    const ValueIds after = read_inline(scope, body, before);
    for (size_t i = 0; i < before.size(); ++i) {
      const bool swapped = is_handle(c.input_tensor(i)) && nested.b[before[i]].scalar() != nested.b[after[i]].scalar();
      if (swapped) unsupported("a variable that is chosen at run time");
    }
    const ValueId goes_on = read_condition(scope, condition, after);
    return LoopStep{goes_on, assigned.finish(carried_of(after), state)};
  };
  const ValueId starts = read_condition(c.scope, condition, inputs);
  return with_carried(assigned.thread_through(
      [&] { return add_loop(c.b, kNoValue, starts, assigned.append(carried_of(inputs), c.scope.state), iterate); }));
}

ValueIds lower_composite(Context& c) {
  return read_inline(c.scope, *c.scope.reading.file.callees_of(c.op())[0], inputs_from(c, 0));
}

constexpr Lowering kControlLowerings[] = {
    {schema::Builtin::IF, Lowering::kAnyNumber, lower_if, Elements::kPassed},
    {schema::Builtin::STABLEHLO_COMPOSITE, Lowering::kAnyNumber, lower_composite, Elements::kPassed},
    {schema::Builtin::WHILE, Lowering::kAnyNumber, lower_while, Elements::kPassed},
};

}  // namespace

Lowerings control_lowerings() { return kControlLowerings; }

}  // namespace tercel::formats::tflite
