#include <numbers>

#include "formats/common/movement.h"
#include "formats/recurrence.h"
#include "formats/writing/expansions.h"
#include "ir/nested.h"
#include "ir/ops/control.h"
#include "ir/ops/fft.h"
#include "ir/ops/layer_norm.h"
#include "ir/ops/top_k.h"

namespace tercel::formats::writing {
namespace {

using namespace ir;
using enum BinaryKind;
using enum UnaryKind;

// Its own inverse.
Shape swapped_with_last(int axis, int rank) {
  Shape order = identity_permutation(rank);
  std::swap(order[axis], order.back());
  return order;
}

// (h, c for an LSTM) after one step.
ValueIds cell_step(const Recurrent& op, Term x, Term weights, ValueId bias, const ValueIds& state) {
  Builder& b = x.builder();
  const Term h = x.with(state[0]);
  if (!weights.value().type.is_static()) unsupported("recurrent weights of an open size");
  const int64_t units = weights.value().dims()[1].number();
  const auto share = [&](Term of, int64_t first, int64_t gates) {
    const auto rows = [&](ValueId all) {
      return all == kNoValue ? kNoValue : slice(b, all, 0, first * units, (first + gates) * units);
    };
    return x.with(b.add(MatMul{.transpose_b = true}, {of, rows(weights), rows(bias)}));
  };
  const auto gate = [&](Term gates, int64_t index) { return gates.slice(1, index * units, (index + 1) * units); };

  if (gate_count(op.cell) == 1) {
    const Term sum = x + share(h, 0, 1);
    return {op.cell == Cell::kTanh ? sum.apply(kTanh) : sum.apply(kMax, 0.0)};
  }
  if (op.cell == Cell::kLstm) {
    const Term sums = x + share(h, 0, 4);
    const Term open = sums.slice(1, 0, 3 * units).apply(kSigmoid);
    const Term kept = gate(open, 2) * x.with(state[1]);
    Term c = kept + gate(open, 0) * gate(sums, 3).apply(kTanh);
    if (std::isfinite(op.cell_limit)) c = x.with(unary(b, kClamp, c, -op.cell_limit, op.cell_limit));
    return {gate(open, 1) * c.apply(kTanh), c};
  }
  const Term open = (x.slice(1, 0, 2 * units) + share(h, 0, 2)).apply(kSigmoid);
  const Term past = op.cell == Cell::kGru ? gate(open, 1) * share(h, 2, 1) : share(gate(open, 1) * h, 2, 1);
  const Term next = (gate(x, 2) + past).apply(kTanh);
  return {(h - next) * gate(open, 0) + next};
}

template <class Product>
Results float_product(Builder& b, const Node& node, Product op, int channel_axis) {
  const IntegerFactors factors = *std::exchange(op.integers, std::nullopt);
  const auto real = [&](size_t index) { return Term(b, node.input(index)).to(DType::kFloat32); };
  std::vector<int64_t> shape(real(1).rank() - channel_axis, 1);
  shape[0] = std::ssize(factors.weight_zeros);
  const Term zeros = Term(b, b.constant(Tensor::of(shape, factors.weight_zeros))).to(DType::kFloat32);
  const Term sums =
      Term(b, b.add(op, {real(0) - static_cast<double>(factors.x_zero), real(1) - zeros, kNoValue, node.input(3)}))
          .to(factors.sums);
  return node.input(2) != kNoValue ? sums + sums.with(node.input(2)) : sums;
}

}  // namespace

Results along_last_axis(Builder& b, const Node& node) {
  const Term x(b, node.input(0));
  const int last = x.rank() - 1;
  if (const auto* const softmax = node.op.as<Softmax>()) {
    const Shape order = swapped_with_last(softmax->axis, x.rank());
    return x.with(b.add(Softmax{last, 1, softmax->log}, {x.transpose(order) * double{softmax->beta}})).transpose(order);
  }
  const TopK& top = *node.op.as<TopK>();
  const Shape order = swapped_with_last(top.axis, x.rank());
  const auto ranked = [&](Term values) {
    return top.greatest ? values : values.apply(is_float(x.dtype()) ? kNeg : kNot);
  };
  const ValueIds best = b.add_node(TopK{last}, {ranked(x.transpose(order)), node.input(1)});
  return ValueIds{ranked(x.with(best[0])).transpose(order), transpose(b, best[1], order)};
}

Results spell_softmax(Builder& b, const Node& node) {
  const Softmax& op = *node.op.as<Softmax>();
  const Term logits = Term(b, node.input(0)) * double{op.beta};
  const Term shifted = logits - logits.reduce(Reduce::Kind::kMax, {op.axis});
  const Term powers = shifted.apply(kExp);
  return op.log ? shifted - powers.sum({op.axis}).apply(kLog) : powers / powers.sum({op.axis});
}

Results spell_layer_norm(Builder& b, const Node& node) {
  const LayerNorm& op = *node.op.as<LayerNorm>();
  const Term x(b, node.input(0));
  const Shape axes = identity_permutation(x.rank()).slice(op.axis, x.rank());
  const Term centred = op.centred ? x - x.mean(axes) : x;
  Term y = centred * ((centred * centred).mean(axes) + double{op.epsilon}).apply(kRsqrt);
  for (const size_t index : {1, 2}) {
    if (node.input(index) != kNoValue)
      y = y.apply(index == 1 ? kMul : kAdd, x.with(node.input(index)).reshape({x.sizes(op.axis, x.rank())}));
  }
  return y;
}

Results spell_lrn(Builder& b, const Node& node) {
  const Lrn& op = *node.op.as<Lrn>();
  const Term x(b, node.input(0));
  const int64_t taps = op.before + op.after + 1;
  const Pool mean{Pool::Kind::kAverage, {1, taps}, {.pads_before = {0, op.before}, .pads_after = {0, op.after}}, true};
  const Term rows = (x * x).reshape({count_of(b, 1), size_product(b, x, 0, x.rank() - 1), x.size(-1), count_of(b, 1)});
  const Term energy = x.with(b.add(mean, {rows})).reshape({x.shape()}) * (double{op.alpha} * static_cast<double>(taps));
  return x * (energy + double{op.bias}).apply(kPow, -double{op.beta});
}

Results spell_recurrent(Builder& b, const Node& node) {
  const auto* const layer = node.op.as<RecurrentLayer>();
  const Recurrent& op = layer != nullptr ? layer->cell : *node.op.as<Recurrent>();
  ValueId x = node.input(0);
  if (layer != nullptr)
    x = b.add(MatMul{.transpose_b = true},
              {x, node.input(RecurrentLayer::kInputWeights), node.input(RecurrentLayer::kInputBias)});
  const auto first_state = node.inputs.begin() + Recurrent::kFirstState;
  const ValueIds initial(first_state, first_state + state_count(op.cell));
  return add_recurrence(b, {x}, initial, op.reverse, [&](Nested& step, const ValueIds& items, const ValueIds& state) {
    const Term weights(step.b, step.capture(node.input(1)));
    ValueIds results = cell_step(op, weights.with(items[0]), weights, step.capture(node.input(2)), state);
    results.insert(results.begin(), ValueId{results[0]});
    return results;
  });
}

Results spell_fft(Builder& b, const Node& node) {
  constexpr int64_t kMostPoints = 2048;
  const Term x(b, node.input(0));
  const Dim points = x.value().dims().end()[-2];
  if (!points.is_number() || points.number() > kMostPoints)
    unsupported("it has no Fourier transform of ", points, " points");
  const int64_t n = points.number();
  const bool inverse = node.op.as<Fft>()->inverse;
  std::vector<double> matrix;
  for (int64_t row = 0; row < 2 * n; ++row) {
    for (int64_t k = 0; k < n; ++k) {
      // An imaginary part is a quarter of a turn ahead.
      const double turns =
          static_cast<double>(row / 2 * k % n) / static_cast<double>(inverse ? n : -n) + (row % 2 == 1 ? 0.25 : 0);
      const double length = inverse ? 1.0 / static_cast<double>(n) : 1;
      matrix.insert(matrix.end(),
                    {length * std::cos(2 * std::numbers::pi * turns), length * std::sin(2 * std::numbers::pi * turns)});
    }
  }
  const Term factors = x.with(b.constant(Tensor::of({2 * n, 2 * n}, matrix))).to(x.dtype());
  return x.with(b.add(MatMul{}, {reshape(b, x, {-1, 2 * n}), factors})).reshape({x.shape()});
}

Results spell_arg_reduce(Builder& b, const Node& node) {
  const ArgReduce& op = *node.op.as<ArgReduce>();
  const Term x(b, node.input(0));
  const ValueId backwards =
      b.add(Slice{}, {x, count_of(b, -1), count_of(b, -kFar), count_of(b, op.axis), count_of(b, -1)});
  return (x.size(op.axis) - 1.0) - x.with(b.add(ArgReduce{op.kind, op.axis}, {backwards}));
}

Results without_bias(Builder& b, const Node& node) {
  return binary(b, kAdd, b.add(node.op, {node.input(0), node.input(1)}), node.input(2));
}

Results spell_integer_product(Builder& b, const Node& node) {
  if (node.op.is<Conv>()) return float_product(b, node, *node.op.as<Conv>(), 0);
  if (node.op.is<ConvTranspose>()) return float_product(b, node, *node.op.as<ConvTranspose>(), 0);
  const MatMul& matmul = *node.op.as<MatMul>();
  return float_product(b, node, matmul, b[node.input(1)].rank() - (matmul.transpose_b ? 2 : 1));
}

// Each stack is a list that starts with one spare element, since runtimes do badly with empty tensors. The shape of
// the stack goes along with it.
Results without_stacks(Builder& b, const Node& node) {
  const Loop& loop = *node.op.as<Loop>();
  const Graph& body = *loop.body;
  const auto first_fixed = node.inputs.begin() + Loop::kFirstCarried + static_cast<int64_t>(loop.carried);
  const std::vector<TensorType> types = loop.infer(b.graph().operands(node.inputs));
  ValueIds initial(node.inputs.begin() + Loop::kFirstCarried, first_fixed);
  for (const TensorType& stack : std::span(types).subspan(loop.carried)) {
    Shape empty{0};
    for (const Dim& dim : std::span(stack.dims).subspan(1)) empty.push_back(dim.is_number() ? dim.number() : 0);
    initial.insert(initial.end(), {b.constant(Tensor(stack.dtype, {1})), b.integers(empty)});
  }
  const ValueIds last = add_loop(
      b, node.input(0), node.input(1), initial, [&](Nested& nested, ValueId iteration, const ValueIds& carried) {
        ValueIds inputs{iteration};
        inputs.insert(inputs.end(), carried.begin(), carried.begin() + static_cast<int64_t>(loop.carried));
        for (const ValueId id : std::span(first_fixed, node.inputs.end())) inputs.push_back(nested.capture(id));
        const ValueIds outputs = inline_graph(nested.b, body, inputs);
        LoopStep step{outputs[0], {outputs.begin() + 1, outputs.begin() + 1 + static_cast<int64_t>(loop.carried)}};
        for (const ValueId id : std::span(outputs).subspan(1 + loop.carried)) {
          const Term item(nested.b, id);
          step.carried.push_back(concat(nested.b, {carried[step.carried.size()], reshape(nested.b, item, {-1})}));
          const Term count = item.with(iteration).unsqueeze({0}) + 1.0;
          step.carried.push_back(item.rank() == 0 ? count : concat(nested.b, {count, item.shape()}));
        }
        return step;
      });
  ValueIds results(last.begin(), last.begin() + static_cast<int64_t>(loop.carried));
  for (size_t i = loop.carried; i < last.size(); i += 2) {
    ValueIds sizes;
    for (const Dim& dim : types[results.size()].dims)
      sizes.push_back(dim.is_number() ? count_of(b, dim.number()) : Term(b, last[i + 1]).at(std::ssize(sizes)));
    results.push_back(reshape_to(b, slice(b, last[i], 0, 1, kFar), sizes));
  }
  return results;
}

}  // namespace tercel::formats::writing
