// The cells of recurrent layers, named once for the IR and the kernels.
#pragma once

#include <cstdint>

namespace tercel {

// Each gate is the sum of the input's share x and the state's share s(h), unless it is spelled out.
enum class Cell : uint8_t {
  kTanh,  // h = tanh(gate)
  kRelu,  // h = max(gate, 0)
  // Gates i, o, f, g:  c = sigmoid(f) * c + sigmoid(i) * tanh(g);  h = sigmoid(o) * tanh(c)
  kLstm,
  // Gates z, r, n:  h = sigmoid(z) * h + (1 - sigmoid(z)) * tanh(n)
  kGru,            // n = x + sigmoid(r) * s(h)
  kGruResetFirst,  // n = x + s(sigmoid(r) * h)
};

constexpr int gate_count(Cell cell) { return cell == Cell::kLstm ? 4 : cell < Cell::kLstm ? 1 : 3; }
constexpr int state_count(Cell cell) { return cell == Cell::kLstm ? 2 : 1; }

}  // namespace tercel
