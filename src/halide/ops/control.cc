// Branches and loops become those of C++, around the statements of their graphs.
#include "ir/ops/control.h"

#include "base/limits.h"
#include "halide/translation.h"

namespace tercel::halide {
namespace {

std::vector<Array> arrays_of(Scope& scope, std::span<const ir::ValueId> ids) {
  std::vector<Array> arrays;
  for (const ir::ValueId id : ids) arrays.push_back(scope.array_of(id));
  return arrays;
}

// A file may hold any byte for true, which a C++ bool may not.
std::string holds(Program& program, Array condition) {
  condition.dtype = DType::kUInt8;
  return program.read(condition) + "[0] != 0";
}

void add_if(Scope& scope, const ir::Node& node, const ir::If& op) {
  const std::vector<Array> operands = arrays_of(scope, node.inputs);
  for (const bool condition : {true, false}) {
    const ir::Graph& branch = *op.branch(condition);
    scope.program.open_branch(condition ? text("if (", holds(scope.program, operands[0]), ")") : "else");
    const auto inputs = std::span(operands).subspan(op.first_operand(condition), branch.inputs.size());
    scope.assign(Scope(scope.program, branch, scope.refusals).translate(inputs), arrays_of(scope, node.outputs));
    scope.program.close();
  }
}

void add_loop(Scope& scope, const ir::Node& node, const ir::Loop& op) {
  Program& program = scope.program;
  const std::vector<Array> operands = arrays_of(scope, node.inputs);
  const std::vector<Array> results = arrays_of(scope, node.outputs);

  // The condition is carried like the other values, and comes before them.
  std::vector<Array> carried = {program.temporary(DType::kBool, {})};
  carried.insert(carried.end(), results.begin(), results.begin() + op.carried);
  scope.assign({operands.begin() + 1, operands.begin() + 1 + carried.size()}, carried);
  std::vector<Array> inputs = carried;
  inputs[0] = program.temporary(DType::kInt64, {});
  inputs.insert(inputs.end(), operands.begin() + 1 + carried.size(), operands.end());

  program.open_loop(text("for (int64_t trip = 0; trip < ", program.read(operands[0]), "[0] && ",
                         holds(program, carried[0]), "; ++trip)"));
  const int64_t most_trips = limit(Limit::kLoopIterations);
  program.add_statement(
      text("if (trip == ", most_trips, ") return \"the loop hasn't ended after ", most_trips, " iterations\";"));
  program.add_statement(program.written(inputs[0]) + "[0] = trip;");
  std::vector<Array> outputs = Scope(program, *op.body, scope.refusals).translate(inputs);
  for (; outputs.size() > carried.size(); outputs.pop_back()) {
    const Array& stack = results[outputs.size() - 2];
    if (stack.byte_size() == 0) continue;
    program.add_statement(
        text("CHECK(copy(", program.read(outputs.back()), ", row(", program.written(stack), ", trip)));"));
  }
  scope.assign(outputs, carried);
  program.close();
}

}  // namespace

bool add_control_flow(Scope& scope, const ir::Node& node) {
  if (const auto* choice = node.op.as<ir::If>()) add_if(scope, node, *choice);
  if (const auto* loop = node.op.as<ir::Loop>()) add_loop(scope, node, *loop);
  return node.op.is<ir::If, ir::Loop>();
}

}  // namespace tercel::halide
