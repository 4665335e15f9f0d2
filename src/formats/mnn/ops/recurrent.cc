// Recurrent layers. A second direction starts at the last step.
#include "ir/ops/recurrent.h"

#include "formats/mnn/lowering.h"
#include "formats/recurrence.h"

namespace tercel::formats::mnn {
namespace {

using namespace ir;
using enum BinaryKind;
using enum UnaryKind;

int64_t checked_units(int32_t units) {
  require(units > 0, "expected a number of units, got ", units);
  return units;
}

ValueId entry(Builder& b, ValueId all, int64_t index) {
  return squeeze(b, b[all].dims()[0].is(1) ? all : slice(b, all, 0, index, index + 1), Shape{0});
}

// For x [steps, batch, ...].
ValueId zero_state(Builder& b, ValueId x, int64_t units) {
  return b.add(Broadcast{}, {b.scalar(DType::kFloat32, 0), concat(b, {sizes_of(b, x, 1, 2), b.integers({units})})});
}

// One direction's part of an input that may be absent.
ValueId initial_state(Context& c, size_t index, int64_t direction, int64_t directions, int64_t units) {
  if (!c.has_input(index)) return zero_state(c.b, c.input(0), units);
  const ValueIds shape = {c.b.integers({directions}), sizes_of(c.b, c.input(0), 1, 2), c.b.integers({units})};
  return entry(c.b, reshape_to(c.b, c.input(index), shape), direction);
}

// Joins what ir::Recurrent gives for each direction: [steps, directions, batch, units], then the last states.
ValueIds join_directions(Builder& b, const std::vector<ValueIds>& directions) {
  ValueIds results;
  for (size_t i = 0; i < directions[0].size(); ++i) {
    ValueIds parts;
    for (const ValueIds& direction : directions) parts.push_back(unsqueeze(b, direction[i], Shape{-3}));
    results.push_back(concat(b, parts, i == 0 ? 1 : 0));
  }
  return results;
}

// As ONNX's, but with one bias: (x, weights, recurrent weights, bias, h?, c?).
ValueIds layer_of_inputs(Context& c, Cell cell) {
  Builder& b = c.b;
  const int64_t units = checked_units(c.parameters<schema::LSTM>().output_count());
  const ValueId x = c.input_of_rank(0, 3);
  const ValueId weights = c.input_of_rank(1, 3);
  const ValueId recurrent_weights = c.input_of_rank(2, 3);
  const Dim count = b[weights].dims()[0];
  require(count.is(1) || count.is(2), "expected weights for 1 or 2 directions, got ", b[weights].type);
  const ValueId bias = reshape(b, c.input(3), {count.number(), gate_count(cell) * units});
  std::vector<ValueIds> directions;
  for (int64_t i = 0; i < count.number(); ++i) {
    const ValueId gates = b.add(MatMul{.transpose_b = true}, {x, entry(b, weights, i), entry(b, bias, i)});
    ValueIds operands = {gates, entry(b, recurrent_weights, i), kNoValue};
    for (int k = 0; k < state_count(cell); ++k) operands.push_back(initial_state(c, 4 + k, i, count.number(), units));
    directions.push_back(b.add_node(Recurrent{cell, i == 1}, operands));
  }
  return join_directions(b, directions);
}

ValueId stored_list(Context& c, const schema::Blob* blob, std::string_view what) {
  return reshape(c.b, c.b.constant(c.constants.of(Context::required(blob, what))), {-1});
}

// Caffe's, on [batch, steps, 1, features]. Its gates are i, f, o, g. If one blob holds both weights and the bias, they
// are i, f, g, o.
ValueId stored_lstm(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::LSTM>();
  if (c.input_count() > 1) unsupported("an input that marks where sequences start");
  if (table.input_weights() == nullptr && table.quantized_weights() != nullptr) unsupported("quantized weights");
  const int64_t units = checked_units(table.output_count());
  const int64_t gates = 4 * units;
  const ValueId x = transpose(b, squeeze(b, c.input_of_rank(0, 4), Shape{2}), {1, 0, 2});
  const bool is_joined = table.hidden_weights() == nullptr;
  ValueId weights = stored_list(c, table.input_weights(), "weights");
  ValueId recurrent_weights = kNoValue;
  ValueId bias = kNoValue;
  if (is_joined) {
    const int64_t end = b[weights].type.size() - 2 * gates;
    const int64_t middle = end - checked_mul(gates, units);
    require(middle > 0, "it has too few weights for ", units, " units");
    recurrent_weights = slice(b, weights, 0, middle, end);
    bias = slice(b, weights, 0, end, end + gates);
    weights = slice(b, weights, 0, 0, middle);
  } else {
    recurrent_weights = stored_list(c, table.hidden_weights(), "recurrent weights");
  }
  if (!is_joined || table.bias() != nullptr) {
    bias =
        reduce(b, Reduce::Kind::kSum, reshape(b, stored_list(c, table.bias(), "bias"), {-1, gates}), Shape{0}, false);
  }
  const auto in_order = [&](ValueId list, const Shape& shape) {
    return reshape(b, pick(b, reshape(b, list, {4, -1}), is_joined ? Shape{0, 3, 1, 2} : Shape{0, 2, 1, 3}), shape);
  };
  const ValueId shares =
      b.add(MatMul{.transpose_b = true}, {x, in_order(weights, {gates, -1}), in_order(bias, {gates})});
  const ValueId zero = zero_state(b, x, units);
  const ValueId y = b.add(Recurrent{}, {shares, in_order(recurrent_weights, {gates, units}), kNoValue, zero, zero});
  return unsqueeze(b, transpose(b, y, {1, 0, 2}), Shape{2});
}

ValueIds lstm(Context& c) { return c.input_count() > 2 ? layer_of_inputs(c, Cell::kLstm) : ValueIds{stored_lstm(c)}; }

ValueIds rnn(Context& c) { return layer_of_inputs(c, Cell::kTanh); }

// The rows of both matrices are those for x, then those for h. The gates are z and r.
struct GruWeights {
  ValueId gates;
  ValueId gate_bias;
  ValueId candidate;
  ValueId candidate_bias;
  ValueId recurrent_bias;
};

ValueIds gru_direction(Context& c, ValueId x, const GruWeights& w, ValueId h, bool reverse) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::RNNParam>();
  const int64_t units = table.units();
  const ValueId both = concat(b, {reshape(b, w.gates, {-1, 2 * units}), reshape(b, w.candidate, {-1, units})}, 1);
  const ValueId bias = concat(b, {reshape(b, w.gate_bias, {2 * units}), reshape(b, w.candidate_bias, {units})});
  return b.add_node(Recurrent{table.linear_before_reset() ? Cell::kGru : Cell::kGruResetFirst, reverse},
                    {b.add(MatMul{}, {x, slice(b, both, 0, 0, -units), bias}),
                     swap_last_axes(b, slice(b, both, 0, -units, kMaxElements)),
                     w.recurrent_bias == kNoValue ? kNoValue : reshape(b, w.recurrent_bias, {3 * units}), h});
}

// The oldest form is TensorFlow's cell on [batch, steps, features], whose gates are r and z. Each direction has an
// output of its own, in the order in which it takes the steps.
ValueIds stored_gru(Context& c, int64_t directions, int64_t units) {
  Builder& b = c.b;
  const auto& t = c.parameters<schema::RNNParam>();
  const ValueId x = transpose(b, c.input_of_rank(0, 3), {1, 0, 2});
  const auto swapped = [&](const schema::Blob* blob) {
    return b.add(Gather{1}, {reshape(b, stored_list(c, blob, "gates"), {-1, 2, units}), b.integers({1, 0})});
  };
  ValueIds results;
  for (int64_t i = 0; i < directions; ++i) {
    const bool back = i == 1;
    const schema::Blob* const recurrent_bias = back ? t.backward_recurrent_bias() : t.forward_recurrent_bias();
    GruWeights w = {swapped(back ? t.backward_gate_weight() : t.forward_gate_weight()),
                    swapped(back ? t.backward_gate_bias() : t.forward_gate_bias()),
                    stored_list(c, back ? t.backward_candidate_weight() : t.forward_candidate_weight(), "candidate"),
                    stored_list(c, back ? t.backward_candidate_bias() : t.forward_candidate_bias(), "candidate"),
                    kNoValue};
    if (recurrent_bias != nullptr) unsupported("a recurrent bias in its table");
    const ValueIds y = gru_direction(c, back ? reversed_steps(b, x) : x, w, zero_state(b, x, units), false);
    results.push_back(t.keep_all_outputs() ? transpose(b, y[0], {1, 0, 2}) : y[1]);
  }
  return results;
}

// (x, the five weights of each direction, h?)
ValueIds gru(Context& c) {
  constexpr size_t kWeights = 5;
  const auto& table = c.parameters<schema::RNNParam>();
  const int64_t units = checked_units(table.units());
  const int64_t count = table.is_bidirectional() ? 2 : 1;
  if (c.input_count() == 1) return stored_gru(c, count, units);
  const ValueId x = c.input_of_rank(0, 3);
  std::vector<ValueIds> directions;
  for (int64_t i = 0; i < count; ++i) {
    const auto own = [&](size_t index) { return c.input(1 + kWeights * i + index); };
    const ValueId h = initial_state(c, 1 + kWeights * count, i, count, units);
    directions.push_back(gru_direction(c, x, {own(0), own(1), own(2), own(3), own(4)}, h, i == 1));
  }
  const ValueIds results = join_directions(c.b, directions);
  return table.keep_all_outputs() ? results : ValueIds{results[1]};
}

// One step, as TensorFlow's operator: (x, c, h, weights, three peepholes, bias) -> (i, c, f, o, g, tanh(c), h).
ValueIds lstm_block_cell(Context& c) {
  Builder& b = c.b;
  const auto& table = c.parameters<schema::LSTMBlockCell>();
  const ValueId before = c.input_of_rank(1, 2);
  const ValueId weights = c.input_of_rank(3, 2);
  const Dim width = b[weights].dims()[1];
  if (!width.is_number()) unsupported("weights whose size only a run decides");
  require(width.number() % 4 == 0, "expected weights for four gates, got ", b[weights].type);
  const ValueId sums = b.add(MatMul{}, {concat(b, {c.input_of_rank(0, 2), c.input(2)}, 1), weights, c.input(7)});
  const ValueIds sum = split_gates(b, sums, 4, width.number() / 4);
  const auto gate = [&](ValueId x, ValueId cell, size_t peephole) {
    return unary(b, kSigmoid, table.use_peephole() ? binary(b, kAdd, x, binary(b, kMul, cell, c.input(peephole))) : x);
  };
  const ValueId input = gate(sum[0], before, 4);
  const ValueId candidate = unary(b, kTanh, sum[1]);
  const ValueId forget = gate(binary_scalar(b, kAdd, sum[2], table.forget_bias()), before, 5);
  const ValueId kept = binary(b, kMul, forget, before);
  ValueId cell = binary(b, kAdd, binary(b, kMul, input, candidate), kept);
  if (table.cell_clip() > 0) cell = unary(b, kClamp, cell, -table.cell_clip(), table.cell_clip());
  const ValueId output = gate(sum[3], cell, 6);
  const ValueId squashed = unary(b, kTanh, cell);
  return {input, cell, forget, output, candidate, squashed, binary(b, kMul, output, squashed)};
}

using Type = schema::OpType;

constexpr Lowering kRecurrentLowerings[] = {
    {Type::LSTM, lstm}, {Type::RNN, rnn}, {Type::RNNSequenceGRU, gru}, {Type::LSTMBlockCell, lstm_block_cell}};

}  // namespace

Lowerings recurrent_lowerings() { return kRecurrentLowerings; }

}  // namespace tercel::formats::mnn
