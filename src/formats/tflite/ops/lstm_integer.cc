// LSTMs with 8-bit inputs and weights, and 16-bit gates and cells. Gates are in Q3 before their activation and in Q0
// after it. Which quotients of scales are taken in float and which in double follows TFLite.
#include <algorithm>
#include <array>
#include <cmath>

#include "formats/tflite/ops/lstm.h"
#include "formats/tflite/ops/quantized.h"
#include "formats/tflite/ops/short_activations.h"
#include "ir/ops/fixed_layer_norm.h"

namespace tercel::formats::tflite {
namespace {

using namespace ir;
using enum BinaryKind;
using enum DType;
using enum Lstm::Gate;
using Gate = Lstm::Gate;

constexpr int kGateIntegerBits = 3;
constexpr float kGateScale = 0x1p-12F;
constexpr IntegerRange kShorts = {INT16_MIN, INT16_MAX};

ValueId requantize(Builder& b, ValueId x, DType to, Rescale how) { return b.add(Requantize{to, std::move(how)}, {x}); }

ValueId combine(Builder& b, BinaryKind kind, ValueId x, ValueId y, DType to, Rescale result) {
  return b.add(FixedBinary{.kind = kind, .to = to, .result = std::move(result)}, {x, y});
}

ValueId saturating_sum(Builder& b, ValueId x, ValueId y, IntegerRange bounds = kShorts) {
  return combine(b, kAdd, x, y, kInt16, rescale(0, 1, 0, bounds));
}

// A division by 2^bits with ties away from zero. Doubling first makes the first of the two roundings exact.
Rescale shift_right(int bits, int32_t zero = 0, IntegerRange bounds = kShorts) {
  Rescale result = rescale(0, std::ldexp(1, -bits - 1), zero, bounds);
  result.left_shift = 1;
  return result;
}

ValueId activate_gate(Builder& b, ValueId x, bool is_tanh) {
  return b.add(Table{is_tanh ? short_tanh_table(kGateIntegerBits) : short_sigmoid_table()}, {x});
}

// A clip that is below one step counts as none.
IntegerRange clip_range(float clip, float scale, IntegerRange all) {
  const float steps = std::min(clip / scale, static_cast<float>(all.high));
  return steps >= 1 ? IntegerRange{-static_cast<int32_t>(steps), static_cast<int32_t>(steps)} : all;
}

class IntegerLstm {
 public:
  IntegerLstm(Context& c, const Lstm& lstm) : c_(c), lstm_(lstm), output_(c.input_affine(lstm.output_state)) {
    // With twelve, TFLite has 8-bit gates, and a kernel that reads a scale from outside of its list.
    if (c.intermediate_count() != 5) unsupported("int8 input and ", c.intermediate_count(), " intermediates");
    const float cell_scale = c.input_affine(lstm.cell_state()).scale;
    cell_exponent_ = quantized::exponent_of(cell_scale).value_or(0);
    if (cell_exponent_ < -15 || cell_exponent_ > -9) unsupported("a cell state of the scale ", cell_scale);
    cell_range_ = clip_range(lstm.cell_clip, cell_scale, kShorts);
    cell_tanh_ = short_tanh_table(15 + cell_exponent_);
  }

  ValueIds add(const Sweep& sweep) {
    const ValueIds initial = {read_state(c_, lstm_.output_state, kInt8, lstm_.outputs, sweep.x),
                              read_state(c_, lstm_.cell_state(), kInt16, lstm_.cells, sweep.x)};
    Nested here(c_.b, c_.b);
    const Affine x = c_.input_affine(0);
    ValueIds shares;
    for (const Gate gate : lstm_.gates()) {
      const ValueId bias = lstm_.has_norms ? kNoValue : c_.input(lstm_.bias(gate));
      const Product share =
          product(lstm_.weights(gate), {lstm_.cells, c_.b[sweep.x].dims()[2]}, x, scale_of(gate), bias);
      shares.push_back(share.of(here, sweep.x, kInt16, 0, kShorts));
      read_gate(gate, initial[1]);
    }
    hidden_ = intermediate(4);
    if (lstm_.has_projection) {
      // TFLite negates the zero point of a projection's operand, in making it as in reading it.
      hidden_.zero = -hidden_.zero;
      projection_ = product(lstm_.projection(), {lstm_.outputs, lstm_.cells}, hidden_, output_.scale,
                            c_.optional_input(lstm_.projection_bias()));
    }
    return add_recurrence(c_.b, shares, initial, sweep.backwards, std::bind_front(&IntegerLstm::step, this));
  }

 private:
  struct Product {
    ValueId weights = kNoValue;
    ValueId bias = kNoValue;
    int32_t x_zero = 0;
    float multiplier = 1;

    ValueId of(Nested& scope, ValueId x, DType to, int32_t zero, IntegerRange bounds) const {
      const ValueId sums =
          scope.b.add(MatMul{true, IntegerFactors{.x_zero = x_zero}}, {x, scope.capture(weights), scope.capture(bias)});
      return requantize(scope.b, sums, to, rescale(0, multiplier, zero, bounds));
    }
  };

  struct GateOperands {
    Product recurrent;
    ValueId peephole = kNoValue;
    float peephole_multiplier = 1;
    FixedLayerNorm norm;
    ValueId norm_weights = kNoValue;
    ValueId norm_bias = kNoValue;
  };

  Affine intermediate(size_t index) const {
    const Quantization all = c_.intermediate_quantization(index);
    require(all.scales.size() == 1, "expected one scale for intermediate ", index, ", got ", all.scales.size());
    const int32_t zero = all.zero_points[0];
    require(zero >= INT16_MIN && zero <= INT16_MAX, "intermediate ", index, " has the zero point ", zero);
    return {all.scales[0], zero};
  }
  float scale_of(Gate gate) const { return lstm_.has_norms ? intermediate(gate).scale : kGateScale; }
  float weight_scale(size_t index) const {
    expect_symmetric(c_.input_quantization(index));
    return c_.input_affine(index).scale;
  }
  Product product(size_t index, const Dims& dims, Affine x, float result_scale, ValueId bias) const {
    return {typed_input(c_, index, kInt8, dims), bias, x.zero, weight_scale(index) * x.scale / result_scale};
  }

  void read_gate(Gate gate, ValueId cell) {
    GateOperands& g = gates_.at(gate);
    g.recurrent =
        product(lstm_.recurrent_weights(gate), {lstm_.cells, lstm_.outputs}, output_, scale_of(gate), kNoValue);
    if (lstm_.has_peephole(gate)) {
      const double scale = std::ldexp(double{weight_scale(lstm_.peephole(gate))}, cell_exponent_);
      g.peephole_multiplier = static_cast<float>(scale / scale_of(gate));
      g.peephole = peepholes_as_applied(typed_input(c_, lstm_.peephole(gate), kInt16, {lstm_.cells}), cell);
    }
    if (lstm_.has_norms) {
      const float scale = weight_scale(Lstm::norm_weights(gate));
      g.norm = {double{scale} / kGateScale, static_cast<int32_t>(std::clamp(10000 * scale, 1.0F, 0x1p30F))};
      g.norm_weights = c_.input(Lstm::norm_weights(gate));
      g.norm_bias = c_.input(lstm_.bias(gate));
    }
  }

  // TFLite goes through the cells as if each row had only as many as it has outputs, and the rest get no peephole.
  ValueId peepholes_as_applied(ValueId weights, ValueId cell) const {
    Builder& b = c_.b;
    if (lstm_.outputs == lstm_.cells) return weights;
    if (lstm_.outputs > lstm_.cells) unsupported("int8 input, peepholes and more outputs than cells");
    const ValueId batch = lstm_.row_by_row ? b.integers({1}) : sizes_of(b, cell, 0, 1);
    const ValueId used = tile(b, slice(b, weights, 0, 0, lstm_.outputs), batch);
    const ValueId rest = binary_scalar(b, kMul, batch, static_cast<double>(lstm_.cells - lstm_.outputs));
    return reshape(b, b.add(Pad{}, {used, concat(b, {b.integers({0}), rest})}), {-1, lstm_.cells});
  }

  ValueIds step(Nested& body, const ValueIds& shares, const ValueIds& state) const {
    Builder& b = body.b;
    const auto gate_of = [&](Gate gate, ValueId seen) {
      const GateOperands& g = gates_.at(gate);
      ValueId sum = shares[lstm_.position(gate)];
      // Only the sum saturates, so a term may be as large as can still matter.
      const IntegerRange wide = {2 * kShorts.low, 2 * kShorts.high + 1};
      const auto add_term = [&](ValueId term) { sum = saturating_sum(b, cast(b, sum, kInt32), term); };
      add_term(g.recurrent.of(body, state[0], kInt32, 0, wide));
      if (g.peephole != kNoValue) {
        add_term(combine(b, kMul, seen, body.capture(g.peephole), kInt32, rescale(0, g.peephole_multiplier, 0, wide)));
      }
      if (lstm_.has_norms) sum = b.add(g.norm, {sum, body.capture(g.norm_weights), body.capture(g.norm_bias)});
      return activate_gate(b, sum, gate == kCell);
    };
    const ValueId forget = gate_of(kForget, state[1]);
    const ValueId input =
        lstm_.coupled ? binary(b, kSub, b.scalar(kInt16, kShorts.high), forget) : gate_of(kInput, state[1]);
    const ValueId kept = combine(b, kMul, forget, state[1], kInt16, shift_right(15));
    const ValueId added = combine(b, kMul, input, gate_of(kCell, kNoValue), kInt16, shift_right(30 + cell_exponent_));
    const ValueId cell = saturating_sum(b, kept, added, cell_range_);

    const ValueId squashed = b.add(Table{cell_tanh_}, {cell});
    const auto to_hidden = static_cast<float>(0x1p-30 / hidden_.scale);
    ValueId output =
        combine(b, kMul, gate_of(kOutput, cell), squashed, kInt8, rescale(0, to_hidden, hidden_.zero, range_of(kInt8)));
    if (lstm_.has_projection) {
      const IntegerRange bounds = clip_range(lstm_.projection_clip, c_.output_affine().scale, range_of(kInt8));
      output = projection_.of(body, output, kInt8, output_.zero, bounds);
    }
    return {output, output, cell};
  }

  Context& c_;
  const Lstm& lstm_;
  Affine output_;
  Affine hidden_;
  int cell_exponent_;
  IntegerRange cell_range_;
  Tensor cell_tanh_;
  std::array<GateOperands, 4> gates_;
  Product projection_;
};

}  // namespace

ValueIds add_integer_lstm(Context& c, const Lstm& lstm, const Sweep& sweep) { return IntegerLstm(c, lstm).add(sweep); }

// Whatever the file says, inputs and outputs span -1 to 1.
ValueIds add_integer_basic_lstm(Context& c, ValueId joined, ValueId cell, int64_t cells) {
  constexpr int32_t kMiddle = 128;
  constexpr int kCellIntegerBits = 4;
  Builder& b = c.b;
  const float cell_scale = c.output_affine(1).scale;
  if (quantized::exponent_of(cell_scale) != kCellIntegerBits - 15)
    unsupported("a cell state of the scale ", cell_scale);
  const IntegerFactors factors = {.x_zero = kMiddle, .weight_zeros = {c.input_affine(2).zero}};
  const ValueId sums = requantize(b, b.add(MatMul{true, factors}, {joined, c.input(2), c.input(3)}), kInt16,
                                  rescale(0, c.input_affine(3).scale / kGateScale, 0, kShorts));
  ValueIds gates = split_gates(b, sums, 4, cells);
  for (int i = 0; i < 4; ++i) gates[i] = activate_gate(b, gates[i], i == 1);

  // Of a number in Q0 and another, with ties rounded up.
  const auto times = [&](ValueId x, ValueId y) {
    Rescale high_half = rescale(0, 0x1p-15, 0, kShorts);
    high_half.arithmetic = Rescale::Arithmetic::kFixedShortMantissa;
    return combine(b, kMul, x, y, kInt16, high_half);
  };
  const ValueId added = requantize(b, times(gates[0], gates[1]), kInt16, shift_right(kCellIntegerBits));
  const ValueId next = saturating_sum(b, added, times(gates[2], cell));
  const ValueId squashed = activate_gate(b, saturating_sum(b, next, next), true);
  return {requantize(b, times(gates[3], squashed), kUInt8, shift_right(8, kMiddle, range_of(kUInt8))), next, sums};
}

}  // namespace tercel::formats::tflite
