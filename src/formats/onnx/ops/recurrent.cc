// LSTM, GRU and RNN. The usual ones become ir::Recurrent, and the others a loop over plain operators.
#include "ir/ops/recurrent.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "formats/onnx/lowering.h"
#include "formats/onnx/ops/arithmetic.h"
#include "formats/recurrence.h"
#include "ir/ops/expect.h"

namespace tercel::formats::onnx {
namespace {

using namespace ir;
using enum BinaryKind;
using enum UnaryKind;

enum Input : uint8_t { kX, kWeights, kRecurrentWeights, kBias, kLengths, kInitialH, kInitialC, kPeepholes };

struct GateFunction {
  std::string_view name;  // In lower case.
  ValueId (*apply)(Builder& b, ValueId x, float alpha, float beta);
  int parameters = 0;
  float alpha = 0;
  float beta = 0;
};

template <UnaryKind kKind>
ValueId plain(Builder& b, ValueId x, float alpha, float beta) {
  return unary(b, kKind, x, alpha, beta);
}
ValueId affine(Builder& b, ValueId x, float alpha, float beta) {
  return binary_scalar(b, kAdd, scaled(b, x, alpha), beta);
}
ValueId scaled_tanh(Builder& b, ValueId x, float alpha, float beta) {
  return scaled(b, unary(b, kTanh, scaled(b, x, beta)), alpha);
}
ValueId softsign(Builder& b, ValueId x, float /*alpha*/, float /*beta*/) {
  return binary(b, kDiv, x, binary_scalar(b, kAdd, unary(b, kAbs, x), 1));
}
ValueId thresholded_relu(Builder& b, ValueId x, float alpha, float /*beta*/) {
  return b.add(Select{}, {binary_scalar(b, kLess, x, alpha), b.scalar(b[x].dtype(), 0), x});
}

constexpr GateFunction kActivations[] = {
    {"affine", affine, 2, 1, 0},
    {"elu", plain<kElu>, 1, 1},
    {"hardsigmoid", plain<kHardSigmoid>, 2, 0.2F, 0.5F},
    {"leakyrelu", plain<kLeakyRelu>, 1, 0.01F},
    {"relu", plain<kClamp>, 0, 0, kInfinity},
    {"scaledtanh", scaled_tanh, 2, 1, 1},
    {"sigmoid", plain<kSigmoid>},
    {"softplus", plain<kSoftplus>},
    {"softsign", softsign},
    {"tanh", plain<kTanh>},
    {"thresholdedrelu", thresholded_relu, 1, 1},
};

Names usual_activations(Cell cell) {
  if (cell == Cell::kLstm) return {"sigmoid", "tanh", "tanh"};
  if (gate_count(cell) == 3) return {"sigmoid", "tanh"};
  return {cell == Cell::kRelu ? "relu" : "tanh"};
}

// Those of all directions, in a row. Each alpha and beta goes to the next function that takes one.
std::vector<GateFunction> read_activations(Context& c, const Names& usual, size_t directions) {
  Names names;
  for (size_t i = 0; i < directions; ++i) names.insert(names.end(), usual.begin(), usual.end());
  const size_t count = names.size();
  names = c.attribute("activations", names);
  // The default of an RNN has two, even for one direction.
  if (count == 1 && names.size() == 2) names.pop_back();
  require(names.size() == count, "expected ", count, " activations, got ", names.size());

  const auto alphas = c.attribute<std::vector<float>>("activation_alpha", {});
  const auto betas = c.attribute<std::vector<float>>("activation_beta", {});
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::vector<GateFunction> activations;
  for (const std::string_view name : names) {
    const auto* const found = std::ranges::find_if(kActivations, [&](const GateFunction& known) {
      return std::ranges::equal(name, known.name, {}, [](unsigned char letter) { return std::tolower(letter); });
    });
    if (found == std::end(kActivations)) unsupported("the activation ", in_quotes(name));
    GateFunction& activation = activations.emplace_back(*found);
    if (activation.parameters >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (activation.parameters >= 2 && beta != betas.end()) activation.beta = *beta++;
  }
  return activations;
}

// One direction, with its operands as ir::Recurrent has them.
struct Direction {
  Cell cell;
  int64_t units;
  float clip;
  bool couples_gates;  // The forget gate is 1 - the input gate.
  ValueId lengths;
  bool reverse = false;
  std::span<const GateFunction> activations;
  ValueId x = kNoValue;
  ValueId weights = kNoValue;
  ValueId bias = kNoValue;
  ValueId peepholes = kNoValue;
  ValueIds initial;

  bool is_usual() const {
    return clip == kInfinity && !couples_gates && lengths == kNoValue && peepholes == kNoValue &&
           std::ranges::equal(activations, usual_activations(cell), {}, &GateFunction::name);
  }
};

// The formulas of one step, which return the next state.
class Step {
 public:
  Step(Nested& body, const Direction& direction, ValueId x)
      : body_(body), b_(body.b), d_(direction), x_(split_gates(b_, x, gate_count(d_.cell), d_.units)) {}

  ValueIds next(const ValueIds& state) {
    if (d_.cell == Cell::kLstm) return lstm(state[0], state[1]);
    return {gate_count(d_.cell) == 1 ? activate(0, sum(0, state[0])) : gru(state[0])};
  }

 private:
  ValueId part(ValueId outer, int gate) {
    return outer == kNoValue ? outer : slice(b_, body_.capture(outer), 0, gate * d_.units, (gate + 1) * d_.units);
  }
  ValueId share(int gate, ValueId h) {
    return b_.add(MatMul{.transpose_b = true}, {h, part(d_.weights, gate), part(d_.bias, gate)});
  }
  ValueId sum(int gate, ValueId h) { return binary(b_, kAdd, share(gate, h), x_[gate]); }
  ValueId activate(size_t index, ValueId x, bool clipped = true) {
    const GateFunction& f = d_.activations[index];
    return f.apply(b_, clipped && d_.clip != kInfinity ? unary(b_, kClamp, x, -d_.clip, d_.clip) : x, f.alpha, f.beta);
  }
  ValueId complement(ValueId x) { return binary(b_, kSub, b_.scalar(b_[x].dtype(), 1), x); }
  ValueId weighted_sum(ValueId p, ValueId x, ValueId q, ValueId y) {
    const ValueId first = binary(b_, kMul, p, x);
    return binary(b_, kAdd, first, binary(b_, kMul, q, y));
  }

  ValueIds lstm(ValueId h, ValueId c) {
    const auto gate = [&](int index, ValueId seen) {
      const ValueId x = sum(index, h);
      if (d_.peepholes == kNoValue) return activate(0, x);
      return activate(0, binary(b_, kAdd, x, binary(b_, kMul, seen, part(d_.peepholes, index))));
    };
    const ValueId input = gate(0, c);
    const ValueId forget = d_.couples_gates ? complement(input) : gate(2, c);
    c = weighted_sum(forget, c, input, activate(1, sum(3, h)));
    const ValueId output = gate(1, c);
    // ONNX Runtime clips the gates, but not the cell.
    return {binary(b_, kMul, output, activate(2, c, false)), c};
  }

  ValueId gru(ValueId h) {
    const ValueId update = activate(0, sum(0, h));
    const ValueId reset = activate(0, sum(1, h));
    const ValueId past =
        d_.cell == Cell::kGru ? binary(b_, kMul, reset, share(2, h)) : share(2, binary(b_, kMul, reset, h));
    const ValueId candidate = activate(1, binary(b_, kAdd, x_[2], past));
    return weighted_sum(update, h, complement(update), candidate);
  }

  Nested& body_;
  Builder& b_;
  const Direction& d_;
  ValueIds x_;
};

// [steps, batch, 1]: whether each step lies within the length of its row.
ValueId steps_within(Builder& b, ValueId x, ValueId lengths) {
  const ValueId steps = sizes_of(b, x, 0, 1);
  const ValueId zero = b.scalar(DType::kInt64, 0);
  const ValueId in_range =
      b.add(Binary{kAnd}, {binary(b, kLessEqual, zero, lengths), binary(b, kLessEqual, lengths, steps)});
  lengths = b.add(Expect{"a sequence length is out of range"}, {lengths, in_range});
  const ValueId positions = b.add(Range{}, {zero, steps, b.scalar(DType::kInt64, 1)});
  return b.add(Binary{kLess},
               {unsqueeze(b, positions, Shape{1, 2}), reshape_to(b, lengths, {sizes_of(b, x, 1, 2), b.integers({1})})});
}

// Beyond its length, a row keeps its state and gives zeros. One of no length ends with zeros too.
ValueIds add_masked(Builder& b, const Direction& d) {
  const ValueId zero = b.scalar(b[d.x].dtype(), 0);
  const ValueId within = steps_within(b, d.x, d.lengths);
  const auto step = [&](Nested& body, const ValueIds& items, const ValueIds& state) {
    const ValueIds next = Step(body, d, items[0]).next(state);
    ValueIds results = {body.b.add(Select{}, {items[1], next[0], body.capture(zero)})};
    for (size_t i = 0; i < state.size(); ++i) results.push_back(body.b.add(Select{}, {items[1], next[i], state[i]}));
    return results;
  };
  const ValueId has_steps = b.add(Gather{}, {within, b.scalar(DType::kInt64, 0)});
  ValueIds initial;
  for (const ValueId state : d.initial) initial.push_back(b.add(Select{}, {has_steps, state, zero}));
  return add_recurrence(b, {d.x, within}, initial, d.reverse, step);
}

ValueIds add_direction(Builder& b, const Direction& d) {
  ValueIds operands = {d.x, d.weights, d.bias};
  operands.insert(operands.end(), d.initial.begin(), d.initial.end());
  if (d.is_usual()) return b.add_node(Recurrent{d.cell, d.reverse}, operands);
  if (d.lengths != kNoValue) return add_masked(b, d);
  return add_recurrence(b, {d.x}, d.initial, d.reverse,
                        [&](Nested& body, const ValueIds& items, const ValueIds& state) {
                          ValueIds results = Step(body, d, items[0]).next(state);
                          results.insert(results.begin(), results.front());
                          return results;
                        });
}

// An input of X's type, widened if that is a 16-bit float.
ValueId read_operand(Context& c, Input index, std::string_view name, const Dims& dims) {
  if (index >= kBias && !c.has_input(index)) return kNoValue;
  const ValueId x = c.input(index);
  const TensorType expected = {c.b[c.input(kX)].dtype(), dims};
  require(c.b[x].dtype() == expected.dtype && std::ranges::equal(c.b[x].dims(), dims, &Dim::may_be), "expected ", name,
          " to be ", expected, ", got ", c.b[x].type);
  return size_of(expected.dtype) < sizeof(float) ? cast(c.b, x, DType::kFloat32) : x;
}

// Absent if every row is known to have all the steps.
ValueId read_lengths(Context& c, const Dim& steps, const Dim& batch) {
  if (!c.has_input(kLengths)) return kNoValue;
  const ValueId id = c.input(kLengths);
  const Value& lengths = c.b[id];
  require(is_integer(lengths.dtype()) && lengths.rank() == 1 && lengths.dims()[0].may_be(batch),
          "expected a sequence length for each row of the batch, got ", lengths.type);
  const auto known = lengths.integers();
  if (known && std::ranges::all_of(*known, [&](int64_t length) { return steps.is(length); })) return kNoValue;
  return cast(c.b, id, DType::kInt64);
}

int64_t read_units(Context& c) {
  const Value& weights = c.b[c.input(kRecurrentWeights)];
  const bool is_shown = weights.rank() == 3 && weights.dims()[2].is_number();
  const int64_t units =
      is_shown ? c.integer("hidden_size", weights.dims()[2].number()) : c.attribute<int64_t>("hidden_size");
  require(units > 0 && units <= kMaxElements, "the hidden size ", units, " is out of range");
  return units;
}

ValueIds lower_layer(Context& c, Cell cell) {
  Builder& b = c.b;
  const DType dtype = b[c.float_input(kX)].dtype();
  const auto reversals = c.choice<std::vector<bool>>(
      "direction", {{"forward", {false}}, {"reverse", {true}}, {"bidirectional", {false, true}}});
  const int64_t directions = std::ssize(reversals);
  const bool batch_first = c.flag("layout");
  const auto swap_layout = [&](ValueId x) { return batch_first ? transpose(b, x, {1, 0, 2}) : x; };
  const int64_t units = read_units(c);
  const int64_t gates = gate_count(cell) * units;
  const bool is_lstm = cell == Cell::kLstm;

  const ValueId x = swap_layout(read_operand(c, kX, "X", Dims(3)));
  const Dim batch = b[x].dims()[1];
  const ValueId weights = read_operand(c, kWeights, "W", {directions, gates, b[x].dims()[2]});
  const ValueId recurrent_weights = read_operand(c, kRecurrentWeights, "R", {directions, gates, units});
  const ValueId biases = read_operand(c, kBias, "B", {directions, 2 * gates});
  const ValueId peepholes = is_lstm ? read_operand(c, kPeepholes, "P", {directions, 3 * units}) : kNoValue;
  const ValueId state_shape = concat(b, {b.integers({directions}), sizes_of(b, x, 1, 2), b.integers({units})});
  ValueIds initial;
  for (int i = 0; i < state_count(cell); ++i) {
    const Dims dims = batch_first ? Dims{batch, directions, units} : Dims{directions, batch, units};
    const ValueId given =
        i == 0 ? read_operand(c, kInitialH, "initial_h", dims) : read_operand(c, kInitialC, "initial_c", dims);
    initial.push_back(given != kNoValue ? swap_layout(given)
                                        : b.add(Broadcast{}, {b.scalar(b[x].dtype(), 0), state_shape}));
  }
  const std::vector<GateFunction> activations = read_activations(c, usual_activations(cell), directions);
  const size_t activations_each = activations.size() / directions;
  const Direction common = {.cell = cell,
                            .units = units,
                            .clip = c.real("clip", kInfinity),
                            .couples_gates = is_lstm && c.flag("input_forget"),
                            .lengths = read_lengths(c, b[x].dims()[0], batch)};
  require(common.clip > 0, "expected a positive clip, got ", common.clip);

  std::vector<ValueIds> parts(1 + initial.size());
  for (int64_t i = 0; i < directions; ++i) {
    const auto own = [&](ValueId all) {
      if (all == kNoValue) return all;
      return squeeze(b, b[all].dims()[0].is(1) ? all : slice(b, all, 0, i, i + 1), Shape{0});
    };
    Direction d = common;
    d.reverse = reversals[i];
    d.activations = std::span(activations).subspan(i * activations_each, activations_each);
    if (cell == Cell::kTanh && d.activations[0].name == "relu") d.cell = Cell::kRelu;
    const ValueIds bias = biases != kNoValue ? split_gates(b, own(biases), 2, gates) : ValueIds(2, kNoValue);
    d.x = b.add(MatMul{.transpose_b = true}, {x, own(weights), bias[0]});
    d.weights = own(recurrent_weights);
    d.bias = bias[1];
    d.peepholes = own(peepholes);
    for (const ValueId state : initial) d.initial.push_back(own(state));
    const ValueIds results = add_direction(b, d);
    for (size_t k = 0; k < parts.size(); ++k) parts[k].push_back(unsqueeze(b, results[k], Shape{-3}));
  }

  const ValueId sequence = concat(b, parts[0], 1);
  ValueIds results = {cast(b, batch_first ? transpose(b, sequence, {2, 0, 1, 3}) : sequence, dtype)};
  for (size_t k = 1; k < parts.size(); ++k) results.push_back(cast(b, swap_layout(concat(b, parts[k])), dtype));
  return results;
}

ValueIds lower_gru(Context& c) {
  return lower_layer(c, c.flag("linear_before_reset") ? Cell::kGru : Cell::kGruResetFirst);
}
ValueIds lower_lstm(Context& c) { return lower_layer(c, Cell::kLstm); }
ValueIds lower_rnn(Context& c) { return lower_layer(c, Cell::kTanh); }

constexpr Lowering kRecurrentLowerings[] = {
    {"GRU", lower_gru, 7},
    {"LSTM", lower_lstm, 7},
    {"RNN", lower_rnn, 7},
};

}  // namespace

Lowerings recurrent_lowerings() { return kRecurrentLowerings; }

}  // namespace tercel::formats::onnx
