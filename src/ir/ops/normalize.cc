#include "ir/ops/normalize.h"

#include <cmath>

#include "base/check.h"

namespace tercel::ir {

std::string Softmax::describe() const {
  return text(log ? "log_softmax" : "softmax", " axis=", axis, beta == 1 ? "" : text(" beta=", beta));
}

TensorType Softmax::infer(const Operands& in) const {
  in.expect_at_most(1);
  if (!is_float(in[0].dtype())) unsupported("softmax of ", in[0].dtype());
  check_axis(axis, in[0].rank());
  return in[0].type;
}

void Softmax::evaluate(Call& call) const {
  const AxisSplit split = split_at(call.input(0).shape, axis);
  const auto x = call.read<double>(0);
  const auto result = call.write<double>();
  for (int64_t line = 0; line < split.lines(); ++line) {
    const auto logit = [&](int64_t i) { return beta * x[split.offset(line, i)]; };
    int64_t top = 0;
    for (int64_t i = 1; i < split.size; ++i) top = logit(i) > logit(top) ? i : top;
    const auto shifted = [&](int64_t i) { return logit(i) - logit(top); };
    // The sum less the 1 that the top adds, which would swallow a small rest.
    double rest = 0;
    for (int64_t i = 0; i < split.size; ++i) rest += i == top ? std::expm1(shifted(i)) : std::exp(shifted(i));
    for (int64_t i = 0; i < split.size; ++i) {
      result[split.offset(line, i)] = log ? shifted(i) - std::log1p(rest) : std::exp(shifted(i)) / (1 + rest);
    }
  }
}

std::string Lrn::describe() const {
  return text("lrn before=", before, " after=", after, " bias=", bias, " alpha=", alpha, " beta=", beta);
}

TensorType Lrn::infer(const Operands& in) const {
  in.expect_at_most(1);
  if (!is_float(in[0].dtype())) unsupported("local response normalisation of ", in[0].dtype());
  require(in[0].rank() >= 1, "a scalar has no channels");
  require(std::min(before, after) >= 0 && std::max(before, after) <= kMaxElements, "the window is out of range");
  return in[0].type;
}

void Lrn::evaluate(Call& call) const {
  const int64_t channels = call.input(0).shape.back();
  const auto x = call.read<double>(0);
  const auto result = call.write<double>();
  for (int64_t pixel = 0; pixel < std::ssize(x); pixel += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      double squares = 0;
      for (int64_t i = std::max<int64_t>(c - before, 0); i <= std::min(c + after, channels - 1); ++i) {
        squares += x[pixel + i] * x[pixel + i];
      }
      result[pixel + c] = x[pixel + c] * std::pow(bias + alpha * squares, -beta);
    }
  }
}

}  // namespace tercel::ir
