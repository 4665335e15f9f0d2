#include "passes/reordered.h"

namespace tercel::passes {
namespace {

Shape renumbered(Shape axes, const Shape& order) {
  const Shape position = inverse_permutation(order);
  for (int64_t& axis : axes) axis = position[normalize_axis(axis, order.rank())];
  return axes;
}

template <class Op>
Op with_renumbered_axis(Op op, const Shape& order) {
  op.axis = static_cast<int>(inverse_permutation(order)[op.axis]);
  return op;
}

ValueId renumbered_list(Rewriter& r, ValueId axes, const Shape& order) {
  return r.integers(renumbered(to_shape(r[axes].elements()), order));
}

ValueId reordered_pads(Rewriter& r, ValueId pads, const Shape& order) {
  std::vector<int64_t> entries(order.begin(), order.end());
  for (const int64_t axis : order) entries.push_back(order.rank() + axis);
  return r.pick(r.reshape(pads, {std::ssize(entries)}), entries);
}

ValueId reordered_sizes(Rewriter& r, ValueId sizes, const Shape& order) {
  const int count = static_cast<int>(r[sizes].type.size());
  const ValueId given = r.add(ir::Cast{DType::kInt64}, {r.reshape(sizes, {count})});
  return r.pick(r.add(ir::Concat{}, {r.integers(Shape::filled(order.rank() - count, 1)), given}), order);
}

}  // namespace

size_t aligned_operands(const ir::Graph& graph, const Node& node) {
  const ir::Op& op = node.op;
  const auto lists_axes = [&](size_t index) {
    const Value& axes = graph[node.input(index)];
    return axes.known && axes.type.size() <= kMaxRank;
  };
  if (op.is_elementwise() || op.is<ir::Concat>()) return node.inputs.size();
  if (op.is<ir::Pad, ir::ArgReduce, ir::Softmax, ir::Resize, ir::Broadcast>()) return 1;
  if ((op.is<ir::Slice>() && lists_axes(3)) || (op.is<ir::Reduce>() && lists_axes(1))) return 1;
  const auto* gather = op.as<ir::Gather>();
  return gather != nullptr && gather->batch_dims == 0 && graph[node.input(1)].rank() == 1 ? 1 : 0;
}

ValueId add_reordered(Rewriter& r, const ir::Op& op, ValueIds inputs, const Shape& order) {
  if (is_identity(order)) return r.add(op, inputs);
  if (const auto* concat = op.as<ir::Concat>()) return r.add(with_renumbered_axis(*concat, order), inputs);
  if (const auto* arg = op.as<ir::ArgReduce>()) return r.add(with_renumbered_axis(*arg, order), inputs);
  if (const auto* softmax = op.as<ir::Softmax>()) return r.add(with_renumbered_axis(*softmax, order), inputs);
  if (const auto* gather = op.as<ir::Gather>()) return r.add(with_renumbered_axis(*gather, order), inputs);
  if (const auto* resize = op.as<ir::Resize>()) {
    ir::Resize moved = *resize;
    moved.axes = renumbered(resize->axes, order);
    return r.add(moved, inputs);
  }
  if (op.is<ir::Slice>()) inputs[3] = renumbered_list(r, inputs[3], order);
  if (op.is<ir::Reduce>()) inputs[1] = renumbered_list(r, inputs[1], order);
  if (op.is<ir::Pad>()) inputs[1] = reordered_pads(r, inputs[1], order);
  if (op.is<ir::Broadcast>()) inputs[1] = reordered_sizes(r, inputs[1], order);
  return r.add(op, inputs);
}

}  // namespace tercel::passes
