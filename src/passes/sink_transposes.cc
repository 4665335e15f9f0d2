// Each old value stands for a new one that holds its elements in some order of axes. A Transpose only changes that
// order, and adds no node. Operators that can work in any order pick the cheapest; the others get the real transpose.
#include "passes/sink_transposes.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "passes/axis_order.h"
#include "passes/reordered.h"
#include "passes/wanted_orders.h"

namespace tercel::passes {
namespace {

// Costs are bytes moved, with a guess for open dimensions.
double size_in_bytes(const ir::TensorType& type) {
  constexpr double kOpenSize = 16;
  auto bytes = static_cast<double>(size_of(type.dtype));
  for (const ir::Dim& dim : type.dims) bytes *= dim.is_number() ? static_cast<double>(dim.number()) : kOpenSize;
  return bytes;
}

// A reshape moves nothing, but stands between operators that might be fused.
constexpr double kReshapeCost = 0.5;

double transpose_cost(const ir::TensorType& type, const Shape& permutation) {
  if (is_identity(permutation)) return 0;
  return kReshapeCost + (moves_data(type.dims, permutation) ? size_in_bytes(type) : 0);
}

double bytes_transposed(const ir::Graph& graph) {
  double bytes = 0;
  for (const Node& node : graph.nodes) {
    const auto* transpose = node.op.as<ir::Transpose>();
    if (transpose == nullptr) continue;
    const ir::TensorType& type = graph[node.input(0)].type;
    if (moves_data(type.dims, transpose->permutation)) bytes += size_in_bytes(type);
  }
  return bytes;
}

class Sinker {
 public:
  Sinker(const ir::Graph& graph, Weights weights)
      : old_(graph), weights_(weights), r_(graph), wanted_(find_wanted_orders(graph, r_)) {}

  Rewritten run() && {
    r_.for_each_node([&](const Node& node) { return rewrite(node); });
    ir::Graph graph = std::move(r_).finish([&](ValueId id) { return in_own_order(id); });
    return {std::move(graph), changed_};
  }

 private:
  // The elements of a matrix product's rows are stored as `factors`, of these `sizes`.
  struct ShuffledRows {
    Shape sizes;
    Shape factors;
  };

  ValueIds rewrite(const Node& node) {
    if (const auto* transpose = node.op.as<ir::Transpose>()) return {absorb(node, transpose->permutation)};
    if (const auto* matmul = node.op.as<ir::MatMul>()) return {multiply(node, *matmul)};
    if (const ValueId carried = carry(node); carried != kNoValue) return {carried};
    return r_.add_node(node.op, operands_in_own_order(node, 0));
  }

  ValueId absorb(const Node& node, const Shape& permutation) {
    const ValueId x = node.input(0);
    changed_ = changed_ || is_pending(x) || is_identity(permutation);
    hold(node.output(), reordering(permutation, order_of(x)));
    return r_.mapped(x);
  }

  // The node's result, if it can be had without first putting the operands in their own order.
  ValueId carry(const Node& node) {
    if (const size_t count = aligned_operands(old_, node); count > 0) return carry_aligned(node, count);
    const ValueId x = node.input(0);
    if (!is_pending(x)) return kNoValue;
    if (node.op.is<ir::Reshape>()) return carry_reshape(node);
    const Shape order = order_of(x);
    const Shape position = inverse_permutation(order);
    if (node.op.is<ir::ShapeOf>()) {
      changed_ = true;
      return r_.pick(r_.add(node.op, {r_.mapped(x)}), position);
    }
    const ir::Gather* gather = as_indexing(old_, node);
    if (gather == nullptr || is_at_hand(x, own_order(x))) return kNoValue;
    changed_ = true;
    hold(node.output(), without_axis(order, gather->axis));
    return r_.add(ir::Gather{static_cast<int>(position[gather->axis])}, {r_.mapped(x), in_own_order(node.input(1))});
  }

  ValueId carry_aligned(const Node& node, size_t count) {
    const std::span operands(node.inputs.data(), count);
    if (std::ranges::none_of(operands, [&](ValueId id) { return is_pending(id); })) return kNoValue;
    const Shape order = cheapest_order(node, operands);
    if (is_identity(order)) return kNoValue;
    ValueIds inputs = operands_in_own_order(node, count);
    for (size_t i = 0; i < count; ++i) {
      inputs[i] = in_order(operands[i], order);
      if (node.op.is_elementwise() && count > 1) inputs[i] = without_leading_ones(inputs[i]);
    }
    changed_ = true;
    hold(node.output(), order);
    return add_reordered(r_, node.op, inputs, order);
  }

  // The result's own order, a wanted one, or one in which an operand is held. On a tie a transpose still sinks, unless
  // that might make two of it: each operator that it passes can be fused with the one before.
  Shape cheapest_order(const Node& node, std::span<const ValueId> operands) {
    constexpr size_t kMaxCandidates = 8;
    const ValueId result = node.output();
    const auto* softmax = node.op.as<ir::Softmax>();
    std::vector<Shape> candidates = wanted_[result].orders;
    candidates.insert(candidates.begin(), own_order(result));
    for (const ValueId id : operands) {
      const Shape order = with_leading_axes(order_of(id), old_[result].rank());
      if (candidates.size() < kMaxCandidates && std::ranges::count(candidates, order) == 0) candidates.push_back(order);
    }
    const auto rating = [&](const Shape& order) {
      double cost = 0;
      bool sinks = softmax == nullptr || softmax->axis == order.back();  // It is fastest along the last axis.
      for (const ValueId id : operands) {
        cost += conversion_cost(id, order);
        sinks = sinks && (is_adaptable(id) || (order_of(id) == order && !r_.is_shared(r_.mapped(id))));
      }
      return std::pair(cost + later_cost(result, order), !sinks);
    };
    return std::ranges::min(candidates, {}, rating);
  }

  ValueId carry_reshape(const Node& node) {
    const ValueId x = node.input(0);
    const ValueId result = node.output();
    const auto sizes = old_[node.input(1)].integers();
    const auto regrouping = Regrouping::between(old_[x].dims(), old_[result].dims());
    if (!sizes || !regrouping || Shape(*sizes) != regrouping->result_sizes()) return kNoValue;
    const Shape stored = regrouping->operand_factors(order_of(x));

    ValueId data = r_.mapped(x);
    Shape order = own_order(result);
    if (const std::optional<Shape> carried = regrouping->carried_order(order_of(x))) {
      const double now = conversion_cost(x, own_order(x)) + later_cost(result, order);
      const double later = later_cost(result, *carried);
      if (later > now || (later == now && later > 0 && r_.is_shared(data))) return kNoValue;
      order = *carried;
    } else if (const Shape* wanted = wanted_[result].transposed()) {
      // Elements must move, so they move straight to where they are wanted.
      order = *wanted;
      data = r_.reshape(data, permute(regrouping->factor_sizes(), stored));
      data = transposed(data, reordering(stored, regrouping->result_factors(order)));
    } else if (!leave_rows_shuffled(result, *regrouping, stored)) {
      return kNoValue;
    }
    changed_ = true;
    hold(result, order);
    return r_.reshape(data, permute(regrouping->result_sizes(), order));
  }

  // flatten(transpose(x)) * w -> flatten(x) * w with its rows in x's order
  bool leave_rows_shuffled(ValueId result, const Regrouping& regrouping, const Shape& stored) {
    if (weights_ == Weights::kKeep || !wanted_[result].feeds_dense_layer) return false;
    ShuffledRows rows;
    int outer = 0;
    for (int factor = 0; factor < stored.rank(); ++factor) {
      if (regrouping.result_axis(factor) < old_[result].rank() - 1) {
        if (stored[outer++] != factor) return false;
      } else {
        rows.sizes.push_back(regrouping.factor_sizes()[factor]);
        rows.factors.push_back(stored[factor] - outer);
      }
    }
    if (!old_[result].dims().back().is_number()) return false;
    shuffled_rows_[result] = rows;
    r_.drop_name(result);
    return true;
  }

  ValueId shuffle_rows(ValueId matrix, const ShuffledRows& rows, bool is_transposed) {
    const Shape shape = r_[matrix].type.shape();
    Shape sizes = is_transposed ? Shape{shape[0]} : Shape{};
    Shape permutation = with_leading_axes(rows.factors, rows.factors.rank() + sizes.rank());
    for (const int64_t size : rows.sizes) sizes.push_back(size);
    if (!is_transposed) {
      permutation.push_back(sizes.rank());
      sizes.push_back(shape[1]);
    }
    return r_.reshape(transposed(r_.reshape(matrix, sizes), permutation), shape);
  }

  // a * transpose(b) -> the product that reads b by rows
  ValueId multiply(const Node& node, ir::MatMul matmul) {
    const ValueId b = node.input(1);
    Shape order = own_order(b);
    if (order_of(b).back() == order.end()[-2]) {
      std::swap(order.end()[-1], order.end()[-2]);
      matmul.transpose_b = !matmul.transpose_b;
      changed_ = true;
    }
    ValueIds inputs = operands_in_own_order(node, 2);
    inputs[0] = in_own_order(node.input(0));
    inputs[1] = in_order(b, order);
    if (const auto rows = shuffled_rows_.find(node.input(0)); rows != shuffled_rows_.end()) {
      inputs[1] = shuffle_rows(inputs[1], rows->second, matmul.transpose_b);
    }
    return r_.add(matmul, inputs);
  }

  // How old values are held.

  Shape own_order(ValueId id) const { return identity_permutation(old_[id].rank()); }
  bool is_pending(ValueId id) const { return orders_.contains(id); }
  Shape order_of(ValueId id) const { return is_pending(id) ? orders_.at(id) : own_order(id); }
  void hold(ValueId id, const Shape& order) {
    if (!is_identity(order)) orders_[id] = order;
  }

  // Whether a value can be had in any order for nothing.
  bool is_adaptable(ValueId id) const { return old_[id].constant || old_[id].known || old_[id].rank() == 0; }

  // `order` may have more axes than the value, as when it is broadcast.
  Shape permutation_to(ValueId id, const Shape& order) const {
    return reordering(with_leading_axes(order_of(id), order.rank()), order);
  }

  bool is_at_hand(ValueId id, const Shape& order) {
    return made_.contains(key(r_.mapped(id), permutation_to(id, order)));
  }

  double conversion_cost(ValueId id, const Shape& order) {
    if (is_adaptable(id) || is_at_hand(id, order)) return 0;
    const ir::TensorType& type = r_[r_.mapped(id)].type;
    return transpose_cost(type.with_dims(with_leading_axes(type.dims, order.rank())), permutation_to(id, order));
  }

  // What its readers will pay for a value that is held in `order`.
  double later_cost(ValueId id, const Shape& order) const {
    const ir::TensorType held = old_[id].type.with_dims(permute(old_[id].dims(), order));
    double cost = 0;
    for (const Shape& wanted : wanted_[id].orders) cost += transpose_cost(held, reordering(order, wanted));
    return cost;
  }

  ValueId in_order(ValueId id, const Shape& order) {
    return old_[id].rank() == 0 ? r_.mapped(id) : transposed(r_.mapped(id), permutation_to(id, order));
  }
  ValueId in_own_order(ValueId id) { return is_pending(id) ? in_order(id, own_order(id)) : r_.mapped(id); }

  // Leaves out those before `first`.
  ValueIds operands_in_own_order(const Node& node, size_t first) {
    ValueIds inputs(node.inputs.size(), kNoValue);
    for (size_t i = first; i < inputs.size(); ++i) inputs[i] = in_own_order(node.inputs[i]);
    return inputs;
  }

  // Real transposes, of new values.

  using Key = std::pair<ValueId, uint64_t>;
  static Key key(ValueId x, const Shape& permutation) {
    uint64_t digits = 1;
    for (const int64_t axis : permutation) digits = digits * kMaxRank + axis;
    return {x, digits};
  }

  // Each is made once. `x` gets leading axes of size 1 if the permutation is longer.
  ValueId transposed(ValueId x, const Shape& permutation) {
    if (is_identity(permutation)) return x;
    const auto [entry, is_new] = made_.try_emplace(key(x, permutation));
    if (!is_new) return entry->second;
    const int rank = permutation.rank();
    if (!moves_data(with_leading_axes(r_[x].dims(), rank), permutation)) {
      changed_ = true;
      return entry->second = with_axes(x, permutation);
    }
    const ValueId whole = r_[x].rank() == rank ? x : with_axes(x, identity_permutation(rank));
    return entry->second = r_.add(ir::Transpose{permutation}, {whole});
  }

  // Reshapes `x` to the sizes of these of its axes, counted after any leading ones that it lacks.
  ValueId with_axes(ValueId x, const Shape& axes) {
    ValueId sizes = r_.add(ir::ShapeOf{}, {x});
    if (const int added = axes.rank() - r_[x].rank(); added > 0) {
      sizes = r_.add(ir::Concat{}, {r_.integers(Shape::filled(added, 1)), sizes});
    }
    return r_.add(ir::Reshape{}, {x, r_.pick(sizes, axes)});
  }

  // A constant for each channel becomes a plain list.
  ValueId without_leading_ones(ValueId x) {
    if (!r_[x].constant) return x;
    const Shape shape = r_[x].type.shape();
    const auto* first = std::ranges::find_if(shape, [](int64_t size) { return size != 1; });
    return first == shape.begin() ? x : r_.reshape(x, std::span(first, shape.end()));
  }

  const ir::Graph& old_;
  Weights weights_;
  Rewriter r_;
  std::vector<Wanted> wanted_;
  std::unordered_map<ValueId, Shape> orders_;  // Of the old values that are not held in their own.
  std::unordered_map<ValueId, ShuffledRows> shuffled_rows_;
  std::map<Key, ValueId> made_;
  bool changed_ = false;
};

}  // namespace

std::optional<ir::Graph> sink_transposes(const ir::Graph& graph, Weights weights) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.op.is<ir::Transpose>(); })) {
    return std::nullopt;
  }
  // Each choice looks only a little ahead, so their sum is checked.
  Rewritten sunk = Sinker(graph, weights).run();
  const double saved = bytes_transposed(graph) - bytes_transposed(sunk.graph);
  if (saved < 0 || (saved == 0 && !sunk.changed)) return std::nullopt;
  return std::move(sunk.graph);
}

}  // namespace tercel::passes
