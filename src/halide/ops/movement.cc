#include "ir/ops/movement.h"

#include "base/strided.h"
#include "halide/translation.h"
#include "ir/ops/bitcast.h"
#include "ir/ops/expect.h"
#include "ir/ops/gather.h"
#include "ir/ops/shape.h"

namespace tercel::halide {
namespace {

ir::Slice::Source source_of_slice(const ir::Graph& graph, const ir::Node& node) {
  const auto list = [&](size_t index) { return integers_of(graph, node.input(index)); };
  return ir::Slice::source(graph[node.inputs[0]].type.shape(), list(1), list(3), list(4));
}

bool are_dense(const Shape& strides, const Shape& shape) {
  const Shape dense = strides_of(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

Python slice(Stage& s) {
  const Shape x = s.operand(0).type.shape();
  const Shape dense = strides_of(x);
  const ir::Slice::Source source = source_of_slice(s.scope.graph, s.node());
  Shape starts;
  Shape steps;
  for (int axis = 0; axis < x.rank(); ++axis) {
    starts.push_back(source.offset / dense[axis] % x[axis]);
    steps.push_back(source.strides[axis] / dense[axis]);
  }
  return call("movement.section", {s.input(0), starts, steps, s.result().type.shape()});
}

Python pad(Stage& s, const ir::Pad& op) {
  const std::vector<int64_t> pads = integers_of(s.scope.graph, s.node().input(1));
  const Shape before = std::span(pads).first(pads.size() / 2);
  const Shape shape = s.result().type.shape();
  if (op.mode != ir::Pad::Mode::kConstant) {
    return call("movement.extend", {s.input(0), before, shape, c_string(op.describe().substr(sizeof("pad")))});
  }
  const Python fill = s.has_operand(2) ? s.input(2) : s.table(Tensor(s.result().dtype(), {}));
  if (s.operand(0).type.size() == 0) return call("movement.fill", {fill, shape});
  return call("movement.pad", {s.input(0), before, shape, fill});
}

Python concat(Stage& s, const ir::Concat& op) {
  std::vector<Python> parts;
  for (size_t i = 0; i < s.node().inputs.size(); ++i) {
    if (s.operand(i).type.size() > 0) parts.push_back(s.input(i));
  }
  return call("movement.concat", {parts, named("axis", op.axis)});
}

}  // namespace

bool alias_view(Scope& scope, const ir::Node& node) {
  const ir::Graph& graph = scope.graph;
  if (node.op.is<ir::ShapeOf>()) {
    const Shape shape = graph[node.inputs[0]].type.shape();
    scope.alias(node.output(),
                scope.program.constant(Tensor::of<int64_t>({shape.rank()}, {shape.begin(), shape.end()})));
  } else if (node.op.is<ir::Bitcast>() && graph[node.output()].dtype() == DType::kBool) {
    Array bytes = scope.array_of(node.inputs[0]);
    bytes = {bytes.block, bytes.offset, DType::kUInt8, {bytes.byte_size()}};
    scope.alias(node.output(), scope.converted(node, bytes, DType::kBool));
  } else if (node.op.is<ir::Bitcast>()) {
    // A copy, since the operand needn't be aligned for a wider type.
    const Array source = scope.array_of(node.inputs[0]);
    const Array target = scope.array_of(node.output());
    scope.copy(source, {target.block, target.offset, source.dtype, source.shape});
  } else if (node.op.is<ir::Slice>()) {
    const ir::TensorType& type = graph[node.output()].type;
    const ir::Slice::Source source = source_of_slice(graph, node);
    if (!are_dense(source.strides, type.shape())) return false;
    scope.alias(node.output(), scope.array_of(node.inputs[0]),
                source.offset * static_cast<int64_t>(size_of(type.dtype)));
  } else if (node.op.is<ir::Reshape, ir::Expect>()) {
    scope.alias(node.output(), scope.array_of(node.inputs[0]));
  } else {
    return false;
  }
  return true;
}

// A pipeline chooses among the parts for each element, which only pays where it keeps them on a device.
bool concat_by_rows(Scope& scope, const ir::Node& node) {
  constexpr size_t kMostChoices = 16;
  const auto* const op = node.op.as<ir::Concat>();
  Program& program = scope.program;
  if (op == nullptr || (program.target.device != Target::Device::kNone && node.inputs.size() <= kMostChoices)) {
    return false;
  }
  const auto as_rows = [&](const Array& array) {
    const AxisSplit split = split_at(array.shape, op->axis);
    return array.with_shape({split.outer, split.size * split.inner});
  };
  int64_t column = 0;
  for (const ir::ValueId id : node.inputs) {
    if (scope.graph[id].type.size() == 0) continue;
    const Array part = as_rows(scope.array_of(id));
    program.add_statement(text("copy_columns(", program.read(part), ", ",
                               program.written(as_rows(scope.array_of(node.output()))), ", ", column, ");"));
    column += part.shape[1];
  }
  return true;
}

std::optional<Python> translate_movement(Stage& s) {
  const Shape shape = s.result().type.shape();
  if (const auto* op = s.op<ir::Transpose>()) return call("movement.transpose", {s.input(0), op->permutation});
  if (const auto* op = s.op<ir::Pad>()) return pad(s, *op);
  if (const auto* op = s.op<ir::Concat>()) return concat(s, *op);
  if (const auto* op = s.op<ir::Gather>()) {
    return call("movement.gather", {s.input(0), s.input(1), op->axis, op->batch_dims});
  }
  if (const auto* op = s.op<ir::GatherNd>())
    return call("movement.gather_nd", {s.input(0), s.input(1), op->batch_dims});
  if (s.op<ir::Slice>() != nullptr) return slice(s);
  if (s.op<ir::Broadcast>() != nullptr) return call("movement.broadcast", {s.input(0), shape});
  if (s.op<ir::Range>() != nullptr) return call("elementwise.count", {s.input(0), s.input(2), shape[0]});
  return std::nullopt;
}

}  // namespace tercel::halide
