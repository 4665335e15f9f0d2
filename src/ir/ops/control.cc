#include "ir/ops/control.h"

#include <cstring>

#include "base/check.h"
#include "base/limits.h"
#include "base/process.h"
#include "base/tensor_access.h"

namespace tercel::ir {
namespace {

void expect_one(const TensorType& type, DType dtype, std::string_view what) {
  const bool may_be_one = std::ranges::all_of(type.dims, [](const Dim& dim) { return dim.may_be(1); });
  require(type.dtype == dtype && may_be_one, "expected one ", dtype, " as ", what, ", got ", type);
}

template <class T>
T only_element(const Tensor& tensor, std::string_view what) {
  require(tensor.size() == 1, "expected one element as ", what, ", got the shape ", tensor.shape());
  return *static_cast<const T*>(tensor.data());
}

bool holds(const Tensor& condition) { return only_element<uint8_t>(condition, "the condition") != 0; }

void expect_fit(const TensorType& given, const TensorType& wanted) {
  require(given.dtype == wanted.dtype && std::ranges::equal(given.dims, wanted.dims, &Dim::may_be),
          "a subgraph expects ", wanted, ", got ", given);
}

// The graph's inputs from `first_input` on are the operands from `first_operand` on.
void expect_inputs(const Graph& graph, size_t first_input, const Operands& in, size_t first_operand) {
  for (size_t i = first_input; i < graph.inputs.size(); ++i) {
    expect_fit(in[first_operand + i - first_input].type, graph[graph.inputs[i].value].type);
  }
}

const TensorType& output_type(const Graph& graph, size_t index) { return graph[graph.outputs[index].value].type; }

Dim count_iterations(const Graph& body, const Operands& in) {
  const std::optional<double> trips = in[0].scalar();
  const auto always_holds = [](const Value& condition) { return condition.scalar().value_or(0) != 0; };
  const bool is_counted = trips && *trips <= limit(Limit::kLoopIterations) && always_holds(in[1]) &&
                          always_holds(body[body.outputs[0].value]);
  return is_counted ? Dim(static_cast<int64_t>(std::max(*trips, 0.0))) : Dim::unknown();
}

// What the iterations of a loop give for one of its stacked results.
class Stack {
 public:
  explicit Stack(const TensorType& item) : dtype_(item.dtype) {
    for (const Dim& dim : item.dims) item_shape_.push_back(dim.is_number() ? dim.number() : 0);
  }

  void push(const Tensor& item) {
    if (count_++ == 0) item_shape_ = item.shape();
    require(item_shape_ == item.shape(), "can't stack results of the shapes ", item_shape_, " and ", item.shape());
    const auto* const start = static_cast<const std::byte*>(item.data());
    bytes_.insert(bytes_.end(), start, start + item.byte_size());
  }

  Tensor finish() const {
    Shape shape{count_};
    for (const int64_t size : item_shape_) shape.push_back(size);
    Tensor result = TensorAccess::uninitialized(dtype_, shape);
    std::ranges::copy(bytes_, static_cast<std::byte*>(result.mutable_data()));
    return result;
  }

 private:
  DType dtype_;
  Shape item_shape_;
  int64_t count_ = 0;
  std::vector<std::byte> bytes_;
};

}  // namespace

std::vector<TensorType> If::infer(const Operands& in) const {
  expect_one(in[0].type, DType::kBool, "the condition");
  in.expect_at_most(first_operand(false) + else_branch->inputs.size());
  for (const bool condition : {true, false}) expect_inputs(*branch(condition), 0, in, first_operand(condition));
  require(then_branch->outputs.size() == else_branch->outputs.size(), "the branches have ", then_branch->outputs.size(),
          " and ", else_branch->outputs.size(), " results");

  std::vector<TensorType> types;
  for (size_t i = 0; i < then_branch->outputs.size(); ++i) {
    TensorType& type = types.emplace_back(output_type(*then_branch, i));
    const TensorType& other = output_type(*else_branch, i);
    require(type.dtype == other.dtype, "the branches give ", type, " and ", other);
    if (type.rank() != other.rank()) unsupported("branches whose results differ in rank");
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (!type.dims[axis].is(other.dims[axis])) type.dims[axis] = Dim::unknown();
    }
  }
  return types;
}

std::vector<Tensor> If::run(std::span<const Tensor> operands, const RunGraph& run_graph) const {
  const bool condition = holds(operands[0]);
  return run_graph(branch(condition), operands.subspan(first_operand(condition), branch(condition)->inputs.size()));
}

std::vector<TensorType> Loop::infer(const Operands& in) const {
  expect_one(in[0].type, DType::kInt64, "the number of trips");
  expect_one(in[1].type, DType::kBool, "the condition");
  require(body->inputs.size() > carried && body->outputs.size() > carried, "the body lacks some of ", carried,
          " carried values");
  in.expect_at_most(body->inputs.size() + 1);
  expect_inputs(*body, 1, in, kFirstCarried);
  expect_one(output_type(*body, 0), DType::kBool, "the body's condition");

  std::vector<TensorType> types;
  for (size_t i = 1; i < body->outputs.size(); ++i) {
    if (i <= carried) {
      expect_fit(output_type(*body, i), types.emplace_back((*body)[body->inputs[i].value].type));
    } else {
      // Without any iteration, the open sizes of an item are 0.
      Dims dims = {count_iterations(*body, in)};
      for (const Dim& dim : output_type(*body, i).dims) dims.push_back(dim.is_number() ? dim : Dim::unknown());
      types.push_back(output_type(*body, i).with_dims(dims));
    }
  }
  return types;
}

std::vector<Tensor> Loop::run(std::span<const Tensor> operands, const RunGraph& run_graph) const {
  const auto trips = only_element<int64_t>(operands[0], "the number of trips");
  std::vector<Stack> stacks;
  for (size_t i = 1 + carried; i < body->outputs.size(); ++i) stacks.emplace_back(output_type(*body, i));
  std::vector<Tensor> inputs(operands.begin() + 1, operands.end());
  inputs[0] = Tensor(DType::kInt64, {});

  bool goes_on = holds(operands[1]);
  for (int64_t iteration = 0; goes_on && iteration < trips; ++iteration) {
    Interrupter::poll();
    check_limit(Limit::kLoopIterations, iteration + 1, "the loop hasn't ended after ", iteration, " iterations");
    inputs[0].mutable_values<int64_t>()[0] = iteration;
    const std::vector<Tensor>& outputs = run_graph(body, inputs);
    goes_on = holds(outputs[0]);
    std::copy_n(outputs.begin() + 1, carried, inputs.begin() + 1);
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push(outputs[1 + carried + i]);
  }

  std::vector<Tensor> results(inputs.begin() + 1, inputs.begin() + 1 + carried);
  for (const Stack& stack : stacks) results.push_back(stack.finish());
  return results;
}

std::string Custom::describe() const { return "custom " + in_quotes(name); }

std::vector<Tensor> Custom::run(std::span<const Tensor> operands, const RunGraph& /*run_graph*/) const {
  std::vector<Tensor> inputs(operands.begin(), operands.end());
  inputs.resize(std::max(operand_count, inputs.size()));
  return function(inputs, attributes);
}

}  // namespace tercel::ir
