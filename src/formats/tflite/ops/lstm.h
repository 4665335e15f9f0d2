// One direction of a full LSTM, which lstm.cc computes on floats and lstm_integer.cc on integers.
#pragma once

#include "formats/tflite/ops/layer.h"

namespace tercel::formats::tflite {

struct Lstm {
  enum Gate : uint8_t { kInput, kForget, kCell, kOutput };

  // Where the operands are among the operator's inputs.
  size_t first = 1;
  size_t output_state = 18;
  size_t first_auxiliary = 0;
  size_t weights(Gate gate) const { return first + gate; }
  size_t recurrent_weights(Gate gate) const { return first + 4 + gate; }
  size_t peephole(Gate gate) const { return first + 8 + std::min(gate, kCell); }  // The cell gate has none.
  size_t bias(Gate gate) const { return first + 11 + gate; }
  size_t projection() const { return first + 15; }
  size_t projection_bias() const { return first + 16; }
  size_t cell_state() const { return output_state + 1; }
  static size_t norm_weights(Gate gate) { return 20 + gate; }

  schema::Activation activation = schema::Activation::TANH;
  float cell_clip = 0;  // 0 for none, here and below.
  float projection_clip = 0;
  bool asymmetric = false;
  bool row_by_row = false;  // How TFLite takes a batch that is not time major.

  bool coupled = false;  // The input gate has no operands, and is 1 - the forget gate.
  bool has_peepholes = false;
  bool has_projection = false;
  bool has_norms = false;
  int64_t cells = 0;
  int64_t outputs = 0;

  // Those that have operands.
  std::span<const Gate> gates() const {
    static constexpr Gate kAll[] = {kInput, kForget, kCell, kOutput};
    return std::span(kAll).subspan(coupled ? 1 : 0);
  }
  // The gate's entry in a list that follows `gates`.
  size_t position(Gate gate) const { return coupled ? gate - 1 : gate; }
  bool has_peephole(Gate gate) const { return has_peepholes && gate != kCell; }
};

// Returns the sequence, the last output and the last cell.
ir::ValueIds add_integer_lstm(Context& c, const Lstm& lstm, const Sweep& sweep);

// The basic kernel on uint8: from the joined input and output and the cell, the next output and cell, and the gates.
ir::ValueIds add_integer_basic_lstm(Context& c, ir::ValueId joined, ir::ValueId cell, int64_t cells);

}  // namespace tercel::formats::tflite
