#include "ir/ops/recurrent.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/check.h"
#include "base/process.h"

namespace tercel::ir {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// One row of the batch, on its way through the steps.
struct Row {
  std::span<const double> weights;
  std::span<const double> bias;
  std::span<double> h;
  std::span<double> c;
  std::span<double> reset_h;

  double share(int gate, size_t unit, std::span<const double> state) const {
    const size_t row = gate * h.size() + unit;
    return std::inner_product(state.begin(), state.end(), &weights[row * h.size()], bias.empty() ? 0 : bias[row]);
  }

  void step(const Recurrent& op, const double* x, double* y) const {
    const auto gate = [&](int index, size_t unit) { return x[index * h.size() + unit] + share(index, unit, h); };
    if (op.cell == Cell::kGruResetFirst) {
      for (size_t u = 0; u < h.size(); ++u) reset_h[u] = sigmoid(gate(1, u)) * h[u];
    }
    for (size_t u = 0; u < h.size(); ++u) {
      if (op.cell == Cell::kLstm) {
        c[u] = sigmoid(gate(2, u)) * c[u] + sigmoid(gate(0, u)) * std::tanh(gate(3, u));
        c[u] = std::clamp<double>(c[u], -op.cell_limit, op.cell_limit);
        y[u] = sigmoid(gate(1, u)) * std::tanh(c[u]);
      } else if (gate_count(op.cell) == 1) {
        y[u] = op.cell == Cell::kTanh ? std::tanh(gate(0, u)) : std::max(gate(0, u), 0.0);
      } else {
        const double past = op.cell == Cell::kGru ? sigmoid(gate(1, u)) * share(2, u, h) : share(2, u, reset_h);
        const double z = sigmoid(gate(0, u));
        y[u] = z * h[u] + (1 - z) * std::tanh(x[2 * h.size() + u] + past);
      }
    }
    std::copy_n(y, h.size(), h.begin());
  }
};

}  // namespace

std::string Recurrent::describe() const {
  constexpr std::array kNames = {"rnn tanh", "rnn relu", "lstm", "gru", "gru reset_first"};
  return text(kNames.at(static_cast<size_t>(cell)), reverse ? " reverse" : "",
              std::isinf(cell_limit) ? "" : text(" cell_limit=", cell_limit));
}

std::vector<TensorType> Recurrent::infer(const Operands& in) const {
  const size_t count = kFirstState + state_count(cell);
  in.expect_at_most(count);
  in.expect_same_dtype(0, count);
  if (!is_float(in[0].dtype())) unsupported("a recurrent layer of ", in[0].dtype());
  require(cell_limit > 0, "expected a positive limit of the cell, got ", cell_limit);
  require(in[0].rank() == 3 && in[1].rank() == 2, "expected a sequence of rank 3 and weights of rank 2, got ",
          in[0].type, " and ", in[1].type);
  const Dim steps = in[0].dims()[0];
  const Dim batch = in[0].dims()[1];
  const Dim units = in[1].dims()[1];
  require(!steps.is(0), "the sequence is empty");

  const auto expect = [&](size_t index, const Dims& dims, std::string_view what) {
    require(std::ranges::equal(in[index].dims(), dims, &Dim::may_be), "expected ", what, " of shape ", dims, ", got ",
            in[index].dims());
  };
  const Dim gates = units * gate_count(cell);
  expect(0, {steps, batch, gates}, "gate inputs");
  expect(1, {gates, units}, "recurrent weights");
  if (in.has(2)) expect(2, {gates}, "a bias");
  std::vector results = {in[0].type.with_dims({steps, batch, units})};
  for (size_t i = kFirstState; i < count; ++i) {
    expect(i, {batch, units}, "a state");
    results.push_back(in[0].type.with_dims({batch, units}));
  }
  return results;
}

void Recurrent::evaluate(Call& call) const {
  const Shape& shape = call.output().shape;
  const int64_t steps = shape[0];
  const int64_t batch = shape[1];
  const int64_t units = shape[2];
  const auto x = call.read<double>(0);
  const auto y = call.write<double>();
  std::array<std::span<double>, 2> states;
  for (int i = 0; i < state_count(cell); ++i) {
    states.at(i) = call.write<double>(1 + i);
    std::ranges::copy(call.read<double>(kFirstState + i), states.at(i).begin());
  }
  Row row = {.weights = call.read<double>(1), .bias = call.read<double>(2), .reset_h = call.temporary<double>(units)};
  for (int64_t n = 0; n < batch; ++n) {
    row.h = states[0].subspan(n * units, units);
    if (cell == Cell::kLstm) row.c = states[1].subspan(n * units, units);
    for (int64_t i = 0; i < steps; ++i) {
      Interrupter::poll();
      const int64_t offset = ((reverse ? steps - 1 - i : i) * batch + n) * units;
      row.step(*this, &x[offset * gate_count(cell)], &y[offset]);
    }
  }
}

int64_t Recurrent::multiply_adds(const Operands& in, const TensorType& result) const {
  return result.size() * in[1].dims()[0].number();
}

}  // namespace tercel::ir
