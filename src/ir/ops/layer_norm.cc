#include "ir/ops/layer_norm.h"

#include <cmath>
#include <numeric>

#include "base/check.h"

namespace tercel::ir {

std::string LayerNorm::describe() const {
  return text(centred ? "layer_norm" : "rms_norm", " axis=", axis, " epsilon=", epsilon);
}

TensorType LayerNorm::infer(const Operands& in) const {
  in.expect_at_most(3);
  in.expect_same_dtype(0, 3);
  if (!is_float(in[0].dtype())) unsupported("normalisation of ", in[0].dtype());
  check_axis(axis, in[0].rank());
  const Dim size = std::accumulate(in[0].dims().begin() + axis, in[0].dims().end(), Dim(1), std::multiplies());
  for (const size_t i : {1, 2}) {
    if (!in.has(i)) continue;
    require(in[i].rank() == 1 && in[i].dims()[0].may_be(size), "expected ", size, " parameters, got ", in[i].dims());
  }
  return in[0].type;
}

void LayerNorm::evaluate(Call& call) const {
  const auto x = call.read<double>(0);
  const auto scale = call.read<double>(1);
  const auto shift = call.read<double>(2);
  const auto y = call.write<double>();
  const AxisSplit split = split_at(call.input(0).shape, axis);
  const int64_t size = split.size * split.inner;
  for (int64_t start = 0; start < std::ssize(x); start += size) {
    const auto row = x.subspan(start, size);
    const double mean = centred ? std::accumulate(row.begin(), row.end(), 0.0) / static_cast<double>(size) : 0;
    double squares = 0;
    for (const double value : row) squares += (value - mean) * (value - mean);
    const double deviation = std::sqrt(squares / static_cast<double>(size) + epsilon);
    for (int64_t i = 0; i < size; ++i) {
      y[start + i] = (row[i] - mean) / deviation * (scale.empty() ? 1 : scale[i]) + (shift.empty() ? 0 : shift[i]);
    }
  }
}

}  // namespace tercel::ir
