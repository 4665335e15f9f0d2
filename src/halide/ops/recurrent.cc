// A recurrent layer is a loop around the graph of one step, in which each gate is a product with its epilogue.
#include "ir/ops/recurrent.h"

#include <limits>

#include "halide/translation.h"
#include "ir/compose.h"
#include "passes/optimize.h"

namespace tercel::halide {
namespace {

using ir::ValueId;
using ir::ValueIds;
using enum BinaryKind;
using enum UnaryKind;

// (the input's share of each gate..., h, c?, whichever of the weights and the bias aren't constant) -> (h, c?)
class Step {
 public:
  Step(Scope& scope, const ir::Node& node, const ir::TensorType& state) : units_(state.dims[1].number()) {
    const auto& op = *node.op.as<ir::Recurrent>();
    b_.set_origin(node.origin);
    for (int i = 0; i < gate_count(op.cell); ++i) x_.push_back(b_.input("", state));
    h_ = b_.input("", state);
    if (op.cell == Cell::kLstm) c_ = b_.input("", state);
    weights_ = parameter(scope, node.input(1), state.dtype);
    bias_ = parameter(scope, node.input(2), state.dtype);
    for (const ValueId id : next_state(op)) b_.output("", id);
  }

  ir::Graph graph() const { return passes::optimize(b_.graph()); }
  const std::vector<Array>& parameters() const { return parameters_; }

 private:
  ValueId parameter(Scope& scope, ValueId id, DType dtype) {
    if (id == ir::kNoValue) return id;
    const ir::Value& value = scope.graph[id];
    if (!value.constant) parameters_.push_back(scope.array_of(id));
    return cast(b_, value.constant ? b_.constant(value.constant) : b_.input("", value.type), dtype);
  }

  ValueId add(ValueId a, ValueId b) { return binary(b_, kAdd, a, b); }
  ValueId multiply(ValueId a, ValueId b) { return binary(b_, kMul, a, b); }

  ValueId share(int gate, ValueId state) {
    const auto rows = [&](ValueId all) { return slice(b_, all, 0, gate * units_, (gate + 1) * units_); };
    return b_.add(ir::MatMul{.transpose_b = true},
                  {state, rows(weights_), bias_ == ir::kNoValue ? bias_ : rows(bias_)});
  }
  ValueId sum(int gate) { return add(share(gate, h_), x_[gate]); }
  ValueId sigmoid(int gate) { return unary(b_, kSigmoid, sum(gate)); }

  ValueIds next_state(const ir::Recurrent& op) {
    if (op.cell == Cell::kTanh) return {unary(b_, kTanh, sum(0))};
    if (op.cell == Cell::kRelu) return {unary(b_, kClamp, sum(0), 0, std::numeric_limits<double>::infinity())};
    if (op.cell == Cell::kLstm) {
      const ValueId kept = multiply(sigmoid(2), c_);
      const ValueId news = unary(b_, kTanh, sum(3));
      const ValueId c = unary(b_, kClamp, add(kept, multiply(sigmoid(0), news)), -op.cell_limit, op.cell_limit);
      const ValueId shown = sigmoid(1);
      return {multiply(shown, unary(b_, kTanh, c)), c};
    }
    const ValueId reset = sigmoid(1);
    const ValueId past = op.cell == Cell::kGru ? multiply(reset, share(2, h_)) : share(2, multiply(reset, h_));
    const ValueId news = unary(b_, kTanh, add(past, x_[2]));
    const ValueId z = sigmoid(0);
    const ValueId taken = multiply(binary(b_, kSub, b_.scalar(b_[z].dtype(), 1), z), news);
    return {add(multiply(z, h_), taken)};
  }

  ir::Builder b_;
  int64_t units_;
  ValueIds x_;
  ValueId h_ = ir::kNoValue;
  ValueId c_ = ir::kNoValue;
  ValueId weights_ = ir::kNoValue;
  ValueId bias_ = ir::kNoValue;
  std::vector<Array> parameters_;
};

}  // namespace

bool add_recurrent_layer(Scope& scope, const ir::Node& node) {
  const auto* const op = node.op.as<ir::Recurrent>();
  if (op == nullptr) return false;
  Program& program = scope.program;
  const ir::TensorType& type = scope.graph[node.output()].type;
  const DType dtype = type.dtype == DType::kFloat64 ? type.dtype : DType::kFloat32;
  const int64_t steps = type.shape()[0];
  const int64_t gates = gate_count(op->cell);
  const Shape state_shape = type.shape().slice(1, 3);
  const auto operand = [&](size_t index) { return scope.converted(node, scope.array_of(node.inputs[index]), dtype); };

  // Each gate's share of a step becomes a dense array.
  Array x = operand(0).with_shape({steps, state_shape[0], gates, state_shape[1]});
  if (state_shape[0] > 1 && gates > 1) x = scope.apply(node, ir::Transpose{{0, 2, 1, 3}}, x);
  const Array shares = program.temporary(dtype, {gates, state_shape[0], state_shape[1]});
  std::vector<Array> inputs;
  for (int64_t i = 0; i < gates; ++i)
    inputs.push_back({shares.block, i * shares.byte_size() / gates, dtype, state_shape});

  std::vector<Array> results = {program.temporary(dtype, type.shape())};
  for (int i = 0; i < state_count(op->cell); ++i) {
    scope.copy(operand(ir::Recurrent::kFirstState + i), results.emplace_back(program.temporary(dtype, state_shape)));
  }
  const auto state = std::span(results).subspan(1);
  const Step step(scope, node, {dtype, ir::to_dims(state_shape)});
  inputs.insert(inputs.end(), state.begin(), state.end());
  inputs.insert(inputs.end(), step.parameters().begin(), step.parameters().end());

  program.add_statement("// " + op->describe());
  program.open_loop(op->reverse ? text("for (int step = ", steps - 1, "; step >= 0; --step)")
                                : text("for (int step = 0; step < ", steps, "; ++step)"));
  program.add_statement(text("CHECK(copy(row(", program.read(x), ", step), ", program.written(shares), "));"));
  const ir::Graph graph = step.graph();
  scope.assign(Scope(program, graph, scope.refusals).translate(inputs), state);
  program.add_statement(
      text("CHECK(copy(", program.read(state[0]), ", row(", program.written(results[0]), ", step)));"));
  program.close();
  for (size_t i = 0; i < results.size(); ++i)
    scope.alias(node.outputs[i], scope.converted(node, results[i], type.dtype));
  return true;
}

}  // namespace tercel::halide
