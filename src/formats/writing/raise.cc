#include "formats/writing/raise.h"

#include <numeric>

#include "base/dtype.h"
#include "formats/writing/ops.h"
#include "ir/interpreter.h"
#include "ir/ops/control.h"
#include "passes/rewriter.h"

namespace tercel::formats::writing {
namespace {

using namespace ir;
using passes::op_of;
using passes::Rewriter;

// `raise(r, node)` is shown each node on its new operands, and gives its results or nothing.
template <class Raise>
Graph raise_each(const Graph& graph, const Raise& raise) {
  Rewriter r(graph);
  r.for_each_node([&](const Node& old) {
    Node node{with_changed_graphs(old.op, [&](const Graph& inner) { return raise_each(inner, raise); }), old.inputs};
    for (ValueId& id : node.inputs) id = r.mapped(id);
    const ValueIds results = raise(r, node);
    return results.empty() ? r.add_node(node.op, node.inputs) : results;
  });
  return passes::remove_dead_code(std::move(r).finish());
}

bool works_on_images(const Op& core, const Value& x) {
  if (const auto* const resize = core.as<Resize>()) {
    return x.rank() == 4 && std::ranges::all_of(resize->axes, [](int64_t axis) { return axis == 1 || axis == 2; });
  }
  return core.is<Conv, ConvTranspose, Pool>() || (core.is<Lrn>() && x.rank() == 4);
}

// Where each element of a tensor of this shape ends up.
template <class Move>
Tensor destinations(const Shape& shape, const Move& move) {
  Tensor places(DType::kInt32, shape);
  std::iota(places.mutable_values<int32_t>().begin(), places.mutable_values<int32_t>().end(), 0);
  Builder b;
  b.output("", move(b, b.input("", type_of(places))));
  return interpret(b.graph(), {&places, 1})[0];
}

// The passes have regrouped the axes of the transpose, so it is told by what it does.
std::optional<BlockMove> as_block_move(const Rewriter& r, const Node& first, const Node& middle, ValueId last_shape,
                                       bool channels_first) {
  constexpr int64_t kMaxProbe = 1 << 24;
  Dims dims = r[first.input(0)].dims();
  const auto inner = r[first.input(1)].integers();
  const auto outer = r[last_shape].integers();
  if (dims.size() != 4 || !inner || !outer || outer->size() != 4) return std::nullopt;
  if (!dims[0].is_number()) dims[0] = 2;
  if (!all_numbers(dims)) return std::nullopt;

  const Shape shape = to_shape(dims);
  const int rows = channels_first ? 2 : 1;
  const auto [fewer, more] = std::minmax({shape[rows], (*outer)[rows]});
  if (fewer < 1 || more == fewer || more % fewer != 0 || element_count(shape) > kMaxProbe) return std::nullopt;
  try {
    const Tensor wanted = destinations(shape, [&](Builder& b, ValueId x) {
      return reshape(b, b.add(middle.op, {reshape(b, x, Shape(*inner))}), Shape(*outer));
    });
    for (const bool channel_major : {false, true}) {
      const BlockMove move{{}, shape[rows] == fewer, more / fewer, channel_major, channels_first};
      if (channel_major && !(channels_first && move.to_space)) break;
      const Tensor got = destinations(shape, [&](Builder& b, ValueId x) { return move.spell_out(b, x); });
      if (Shape(got.shape()) == wanted.shape() && std::ranges::equal(got.values<int32_t>(), wanted.values<int32_t>()))
        return move;
    }
  } catch (const Error&) {
    return std::nullopt;  // The sizes are no multiples of the block's.
  }
  return std::nullopt;
}

}  // namespace

Op with_changed_graphs(const Op& op, const std::function<Graph(const Graph&)>& pass) {
  const auto changed = [&](const GraphPtr& graph) { return std::make_shared<Graph>(pass(*graph)); };
  if (const auto* const choice = op.as<If>()) return If{changed(choice->then_branch), changed(choice->else_branch)};
  if (const auto* const loop = op.as<Loop>()) return Loop{changed(loop->body), loop->carried};
  return op;
}

Graph put_channels_first(const Graph& graph) {
  return raise_each(graph, [](Rewriter& r, const Node& node) -> ValueIds {
    if (node.input(0) == kNoValue || node.op.is<ChannelsFirst>() ||
        !works_on_images(core_of(node.op), r[node.input(0)]))
      return {};
    const ChannelsFirst op{{}, node.op};
    const Shape order = channels_last_order(r[node.input(0)].rank());
    ValueIds operands = node.inputs;
    for (size_t i = 0; i < op.transposed_operands(); ++i)
      operands[i] = r.add(Transpose{inverse_permutation(order)}, {operands[i]});
    return {r.add(Transpose{order}, {r.add(op, operands)})};
  });
}

Graph raise_block_moves(const Graph& graph, bool channels_first) {
  return raise_each(graph, [&](Rewriter& r, const Node& node) -> ValueIds {
    const Node* const middle = node.op.is<Reshape>() ? r.private_producer(node.input(0)) : nullptr;
    const Node* const first = op_of<Transpose>(middle) != nullptr ? r.producer(middle->input(0)) : nullptr;
    if (op_of<Reshape>(first) == nullptr) return {};
    const std::optional<BlockMove> move = as_block_move(r, *first, *middle, node.input(1), channels_first);
    return move ? ValueIds{r.add(*move, {first->input(0)})} : ValueIds();
  });
}

Graph raise_recurrent_layers(const Graph& graph) {
  return raise_each(graph, [](Rewriter& r, const Node& node) -> ValueIds {
    const auto* const cell = node.op.as<Recurrent>();
    const Node* const product = cell != nullptr ? r.private_producer(node.input(0)) : nullptr;
    const auto* const matmul = op_of<MatMul>(product);
    if (matmul == nullptr || std::isfinite(cell->cell_limit) || r[product->input(1)].rank() != 2) return {};
    ValueIds operands = node.inputs;
    operands.resize(RecurrentLayer::kInputWeights, kNoValue);
    operands[0] = product->input(0);
    operands.push_back(matmul->transpose_b ? product->input(1) : r.add(Transpose{{1, 0}}, {product->input(1)}));
    operands.push_back(product->input(2));
    return r.add_node(RecurrentLayer{{}, *cell}, operands);
  });
}

}  // namespace tercel::formats::writing
