#include <functional>

#include "base/check.h"
#include "halide/translation.h"
#include "ir/ops/integer_bilinear.h"
#include "ir/ops/resize.h"

namespace tercel::halide {
namespace {

// Where the results along one axis lie in the input.
class Samples {
 public:
  using Rule = std::function<ir::Resize::Sample(int64_t position, int64_t input, int64_t output)>;

  Samples(Stage& s, int64_t axis, const Rule& rule) : s_(s), axis_(axis) {
    const int64_t input = s.operand(0).type.shape()[axis];
    const int64_t output = s.result().type.shape()[axis];
    change_nothing = input == output;
    for (int64_t position = 0; position < output; ++position) {
      const auto [low, high, weight] = rule(position, input, output);
      low_.push_back(static_cast<int32_t>(low));
      high_.push_back(static_cast<int32_t>(high));
      weights_.push_back(weight);
      change_nothing = change_nothing && low == position && weight == 0;
    }
  }

  bool change_nothing = false;

  Python nearest() const { return list(low_); }
  Python pairs() const { return call("resampling.Samples", {axis_, list(low_), list(high_), list(weights_)}); }

 private:
  template <class T>
  Python list(const std::vector<T>& values) const {
    return s_.table(Tensor::of({std::ssize(values)}, values));
  }

  Stage& s_;
  int64_t axis_;
  std::vector<int32_t> low_;
  std::vector<int32_t> high_;
  std::vector<float> weights_;
};

Python resize(Stage& s, const ir::Resize& op) {
  const std::vector<float> scales =
      s.has_operand(2) ? to_vector<float>(s.operand(2).known) : std::vector<float>(op.axes.size());
  Python x = s.input(0);
  std::vector<Python> linear_axes;
  for (int i = 0; i < op.axes.rank(); ++i) {
    const Samples samples(s, op.axes[i], [&](auto... place) { return op.sample(place..., scales[i]); });
    if (samples.change_nothing) continue;
    if (op.mode == ir::Resize::Mode::kLinear) {
      linear_axes.push_back(samples.pairs());
    } else {
      x = call("resampling.nearest", {x, op.axes[i], samples.nearest()});
    }
  }
  return linear_axes.empty() ? x : call("resampling.linear", {x, linear_axes});
}

Python integer_bilinear(Stage& s, const ir::IntegerBilinear& op) {
  const auto along = [&](int axis) {
    return Samples(s, axis, std::bind_front(&ir::IntegerBilinear::sample, op)).pairs();
  };
  if (op.arithmetic == ir::IntegerBilinear::Arithmetic::kFloat) {
    return call("resampling.rounded_bilinear", {s.input(0), along(1), along(2)});
  }
  return call("resampling.fixed_bilinear",
              {s.input(0), along(1), along(2), named("fraction_bits", ir::IntegerBilinear::kFractionBits)});
}

}  // namespace

std::optional<Python> translate_resampling(Stage& s) {
  if (const auto* op = s.op<ir::Resize>()) return resize(s, *op);
  if (const auto* op = s.op<ir::IntegerBilinear>()) return integer_bilinear(s, *op);
  return std::nullopt;
}

}  // namespace tercel::halide
