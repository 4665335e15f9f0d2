// LSTM operators, and their arithmetic for float and hybrid weights.
#include "formats/tflite/ops/lstm.h"

#include <array>

#include "ir/ops/recurrent.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum BinaryKind;
using enum Lstm::Gate;
using Gate = Lstm::Gate;

constexpr DType kFloat = DType::kFloat32;

ValueId clipped(Builder& b, ValueId x, float limit) {
  return limit > 0 ? unary(b, UnaryKind::kClamp, x, -limit, limit) : x;
}

ValueId standardised(Builder& b, ValueId x) {
  const auto mean = [&](ValueId rows) { return reduce(b, Reduce::Kind::kMean, rows, Shape{1}, true); };
  const ValueId centred = binary(b, kSub, x, mean(x));
  const ValueId variance = mean(binary(b, kMul, centred, centred));
  return binary(b, kDiv, centred, unary(b, UnaryKind::kSqrt, binary_scalar(b, kAdd, variance, 1e-8)));
}

// forget * cell + input * candidate
ValueId next_cell(Builder& b, ValueId forget, ValueId cell, ValueId input, ValueId candidate) {
  const ValueId kept = binary(b, kMul, forget, cell);
  return binary(b, kAdd, kept, binary(b, kMul, input, candidate));
}

class FloatLstm {
 public:
  FloatLstm(Context& c, const Lstm& lstm, const Sweep& sweep) : b_(c.b), lstm_(lstm), sweep_(sweep) {
    // TFLite would take the output from stale memory in place of the cell.
    if (lstm.activation == schema::Activation::NONE) unsupported("no activation");
    const int64_t cells = lstm.cells;
    is_usual_ =
        lstm.activation == schema::Activation::TANH && !lstm.has_peepholes && !lstm.has_projection && !lstm.has_norms;
    for (const Gate gate : lstm.gates()) {
      GateOperands& g = gates_.at(gate);
      g.weights = read_weights(c, lstm.weights(gate), {cells, b_[sweep.x].dims()[2]});
      if (sweep.auxiliary != kNoValue) {
        g.auxiliary = read_weights(c, lstm.first_auxiliary + gate, {cells, b_[sweep.auxiliary].dims()[2]});
      }
      if (b_[c.input(lstm.recurrent_weights(gate))].rank() == 1) {
        require(cells == lstm.outputs, "diagonal recurrent weights need as many outputs as cells");
        g.diagonal = typed_input(c, lstm.recurrent_weights(gate), kFloat, {cells});
      } else {
        g.recurrent = read_weights(c, lstm.recurrent_weights(gate), {cells, lstm.outputs});
      }
      g.bias = typed_input(c, lstm.bias(gate), kFloat, {cells});
      if (lstm.has_peephole(gate)) g.peephole = read_weights(c, lstm.peephole(gate), {cells}).as_floats(b_);
      if (lstm.has_norms) g.norm = typed_input(c, Lstm::norm_weights(gate), kFloat, {cells});
      is_usual_ = is_usual_ && g.diagonal == kNoValue && !g.weights.is_hybrid() && !g.recurrent.is_hybrid() &&
                  !g.auxiliary.is_hybrid();
    }
    if (lstm.has_projection) projection_ = read_weights(c, lstm.projection(), {lstm.outputs, cells});
    if (c.has_input(lstm.projection_bias())) {
      projection_bias_ = typed_input(c, lstm.projection_bias(), kFloat, {lstm.outputs});
    }
    initial_ = {read_state(c, lstm.output_state, kFloat, lstm.outputs, sweep.x),
                read_state(c, lstm.cell_state(), kFloat, cells, sweep.x)};
  }

  ValueIds add() { return is_usual_ ? add_fused() : add_stepwise(); }

 private:
  struct GateOperands {
    LayerWeights weights;
    LayerWeights auxiliary;
    LayerWeights recurrent;
    ValueId diagonal = kNoValue;  // In place of `recurrent`.
    ValueId bias = kNoValue;
    ValueId peephole = kNoValue;
    ValueId norm = kNoValue;
  };

  ValueIds add_fused() {
    // In the IR's order. A coupled input gate is the forget gate negated, as 1 - sigmoid(x) is sigmoid(-x).
    const auto stacked = [&](const auto& part) {
      const ValueId input = lstm_.coupled ? unary(b_, UnaryKind::kNeg, part(gates_[kForget])) : part(gates_[kInput]);
      return concat(b_, {input, part(gates_[kOutput]), part(gates_[kForget]), part(gates_[kCell])});
    };
    const MatMul product = {.transpose_b = true};
    ValueId x = b_.add(product, {sweep_.x, stacked([](const GateOperands& g) { return g.weights.values; }),
                                 stacked([](const GateOperands& g) { return g.bias; })});
    if (sweep_.auxiliary != kNoValue) {
      const ValueId weights = stacked([](const GateOperands& g) { return g.auxiliary.values; });
      x = binary(b_, kAdd, x, b_.add(product, {sweep_.auxiliary, weights}));
    }
    Recurrent op = {Cell::kLstm, sweep_.backwards};
    if (lstm_.cell_clip > 0) op.cell_limit = lstm_.cell_clip;
    const ValueId recurrent = stacked([](const GateOperands& g) { return g.recurrent.values; });
    return b_.add_node(op, {x, recurrent, kNoValue, initial_[0], initial_[1]});
  }

  ValueIds add_stepwise() {
    Nested here(b_, b_);
    Multiplicand x(here, sweep_.x, lstm_.asymmetric);
    Multiplicand auxiliary(here, sweep_.auxiliary, lstm_.asymmetric);
    ValueIds shares;
    for (const Gate gate : lstm_.gates()) {
      const GateOperands& g = gates_.at(gate);
      const ValueId share = x.times(g.weights, lstm_.has_norms ? kNoValue : g.bias);
      shares.push_back(sweep_.auxiliary != kNoValue ? binary(b_, kAdd, share, auxiliary.times(g.auxiliary)) : share);
    }
    return add_recurrence(b_, shares, initial_, sweep_.backwards, std::bind_front(&FloatLstm::step, this));
  }

  ValueIds step(Nested& body, const ValueIds& shares, const ValueIds& state) const {
    Builder& b = body.b;
    Multiplicand past(body, state[0], lstm_.asymmetric);
    const auto gate_of = [&](Gate gate, ValueId seen) {
      const GateOperands& g = gates_.at(gate);
      const auto weighted = [&](ValueId x, ValueId weights) { return binary(b, kMul, x, body.capture(weights)); };
      ValueId sum = binary(b, kAdd, shares[lstm_.position(gate)],
                           g.diagonal != kNoValue ? weighted(state[0], g.diagonal) : past.times(g.recurrent));
      if (g.peephole != kNoValue) sum = binary(b, kAdd, sum, weighted(seen, g.peephole));
      if (g.norm != kNoValue) sum = b.add(Binary{kAdd}, {weighted(standardised(b, sum), g.norm), body.capture(g.bias)});
      return gate == kCell ? activate_cell(b, lstm_.activation, sum) : unary(b, UnaryKind::kSigmoid, sum);
    };
    const ValueId forget = gate_of(kForget, state[1]);
    const ValueId input = lstm_.coupled ? binary(b, kSub, b.scalar(kFloat, 1), forget) : gate_of(kInput, state[1]);
    const ValueId cell = clipped(b, next_cell(b, forget, state[1], input, gate_of(kCell, kNoValue)), lstm_.cell_clip);
    ValueId output = b.add(Binary{kMul}, {gate_of(kOutput, cell), activate_cell(b, lstm_.activation, cell)});
    if (lstm_.has_projection) {
      output = Multiplicand(body, output, lstm_.asymmetric).times(projection_, projection_bias_);
      output = clipped(b, output, lstm_.projection_clip);
    }
    return {output, output, cell};
  }

  Builder& b_;
  const Lstm& lstm_;
  const Sweep& sweep_;
  std::array<GateOperands, 4> gates_;
  LayerWeights projection_;
  ValueId projection_bias_ = kNoValue;
  ValueIds initial_;
  bool is_usual_;
};

// Finds out which parts the LSTM has. An operand of a part that it lacks would go unheeded, so it is an error.
void find_parts(Context& c, Lstm& lstm, bool may_have_norms) {
  const auto has_norm = [&](Gate gate) { return may_have_norms && c.has_input(Lstm::norm_weights(gate)); };
  lstm.coupled = !c.has_input(lstm.weights(kInput));
  lstm.has_peepholes =
      c.has_input(lstm.peephole(kInput)) || c.has_input(lstm.peephole(kForget)) || c.has_input(lstm.peephole(kOutput));
  lstm.has_projection = c.has_input(lstm.projection());
  lstm.has_norms = has_norm(kInput) || has_norm(kForget) || has_norm(kCell) || has_norm(kOutput);
  require(!lstm.coupled ||
              !(c.has_input(lstm.recurrent_weights(kInput)) || c.has_input(lstm.bias(kInput)) || has_norm(kInput)),
          "the input gate has only some of its operands");
  require(lstm.has_projection || !c.has_input(lstm.projection_bias()), "the projection has a bias, but no weights");
  require(lstm.cell_clip >= 0 && lstm.projection_clip >= 0, "a clip is negative");
  lstm.cells = fixed_size(c, lstm.weights(kOutput), 2, 0);
  lstm.outputs = lstm.has_projection ? fixed_size(c, lstm.projection(), 2, 0) : lstm.cells;
}

template <class Options>
AddSweep lstm_sweep(Context& c, const Options& options) {
  return [&](const Sweep& sweep) {
    constexpr bool kIsBidirectional = std::is_same_v<Options, schema::BidirectionalSequenceLSTMOptions>;
    Lstm lstm = !kIsBidirectional ? Lstm() : sweep.backwards ? Lstm{18, 37, 44} : Lstm{1, 35, 40};
    lstm.activation = options.fused_activation_function();
    lstm.cell_clip = options.cell_clip();
    lstm.projection_clip = options.proj_clip();
    lstm.asymmetric = options.asymmetric_quantize_inputs();
    if constexpr (requires { options.time_major(); }) lstm.row_by_row = !options.time_major();
    find_parts(c, lstm, !kIsBidirectional);
    const DType dtype = c.b[sweep.x].dtype();
    if (dtype != kFloat && (dtype != DType::kInt8 || kIsBidirectional)) unsupported(dtype, " input");
    const ValueIds results = dtype == kFloat ? FloatLstm(c, lstm, sweep).add() : add_integer_lstm(c, lstm, sweep);
    write_state(c, lstm.output_state, results[1]);
    write_state(c, lstm.cell_state(), results[2]);
    return results[0];
  };
}

// (x, output, weights, bias, cell) -> (output, cell, x joined with the former output, the gates)
// The gates are input, cell, forget and output, and the options don't count.
ValueIds lower_basic_lstm(Context& c) {
  Builder& b = c.b;
  require(c.input_count() == 5, "expected 5 inputs for the basic kernel, got ", c.input_count());
  const ValueId x = c.input_of_rank(0, 2);
  const DType dtype = b[x].dtype();
  if (dtype != kFloat && dtype != DType::kUInt8) unsupported("the basic kernel and ", dtype, " input");
  const int64_t cells = fixed_size(c, 1, 2, 1);
  const ValueId joined = concat(b, {x, read_state(c, 1, dtype, cells, x)}, 1);
  const ValueId cell = read_state(c, 4, dtype == kFloat ? kFloat : DType::kInt16, cells, x);
  const ValueId weights = typed_input(c, 2, dtype, {4 * cells, b[joined].dims()[1]});

  const auto on_floats = [&]() -> ValueIds {
    const ValueId sums = b.add(MatMul{.transpose_b = true}, {joined, weights, c.input(3)});
    ValueIds gates = split_gates(b, sums, 4, cells);
    for (int i = 0; i < 4; ++i) gates[i] = unary(b, i == 1 ? UnaryKind::kTanh : UnaryKind::kSigmoid, gates[i]);
    const ValueId next = next_cell(b, gates[2], cell, gates[0], gates[1]);
    return {binary(b, kMul, gates[3], unary(b, UnaryKind::kTanh, next)), next, sums};
  };
  const ValueIds results = dtype == kFloat ? on_floats() : add_integer_basic_lstm(c, joined, cell, cells);
  // The state may instead be an input of the model.
  if (c.input_tensor(1).is_variable()) write_state(c, 1, results[0]);
  if (c.input_tensor(4).is_variable()) write_state(c, 4, results[1]);
  return {results[0], results[1], joined, results[2]};
}

ValueIds lower_lstm(Context& c) {
  const auto& options = c.options<schema::LSTMOptions>();
  if (options.kernel_type() == schema::LSTMKernel::BASIC) return lower_basic_lstm(c);
  if (options.kernel_type() != schema::LSTMKernel::FULL) unsupported("the kernel ", int(options.kernel_type()));
  return {add_single_step(c, lstm_sweep(c, options))};
}

// As in TFLite, it is the rank of the recurrent weights that makes them diagonal, and not the option.
ValueId lower_sequence_lstm(Context& c) {
  const auto& options = c.options<schema::UnidirectionalSequenceLSTMOptions>();
  return add_one_direction(c, options.time_major(), lstm_sweep(c, options));
}

ValueIds lower_bidirectional_lstm(Context& c) {
  const auto& options = c.options<schema::BidirectionalSequenceLSTMOptions>();
  return add_both_directions(c, {options.time_major(), options.merge_outputs(), 39, c.has_input(41) || c.has_input(45)},
                             lstm_sweep(c, options));
}

using enum schema::Builtin;
constexpr Lowering kLstmLowerings[] = {
    {.code = BIDIRECTIONAL_SEQUENCE_LSTM,
     .max_inputs = 48,
     .function = lower_bidirectional_lstm,
     .quantized = lower_bidirectional_lstm},
    {.code = LSTM, .max_inputs = 24, .function = lower_lstm, .quantized = lower_lstm},
    {.code = UNIDIRECTIONAL_SEQUENCE_LSTM,
     .max_inputs = 24,
     .function = lower_sequence_lstm,
     .quantized = lower_sequence_lstm},
};

}  // namespace

Lowerings lstm_lowerings() { return kLstmLowerings; }

}  // namespace tercel::formats::tflite
