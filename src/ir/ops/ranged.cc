#include "ir/ops/ranged.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/check.h"

namespace tercel::ir {
namespace {

// A range, and the integers that span it.
struct Span {
  Span(Call& call, size_t first, DType dtype)
      : min(call.read<float>(first)[0]),
        max(call.read<float>(first + 1)[0]),
        low(range_of(dtype).low),
        high(range_of(dtype).high) {}

  float width() const { return max - min; }
  double steps() const { return high - low; }
  float lowest() const { return static_cast<float>(low); }
  float highest() const { return static_cast<float>(high); }
  // The width with one more step.
  double cover() const { return width() * ((steps() + 1) / steps()); }

  float symmetric_steps_per_unit() const {
    const auto fitting = [](float end, float real) {
      return end * real > 0 ? end / real : std::numeric_limits<float>::max();
    };
    return std::min(fitting(lowest(), min), fitting(highest(), max));
  }

  float min, max;
  double low, high;
};

void expect_bounds(const Operands& in, size_t first, size_t count) {
  in.expect_at_most(first + count);
  for (size_t i = first; i < first + count; ++i) {
    const bool is_single = std::ranges::all_of(in[i].dims(), [](const Dim& size) { return size.is(1); });
    require(in[i].dtype() == DType::kFloat32 && is_single, "expected one float32 as the end of a range, got ",
            in[i].type);
  }
}

// Towards zero. NaN gives `low`.
int64_t saturated(double x, double low, double high) { return static_cast<int64_t>(std::min(std::max(low, x), high)); }

const char* name_of(RangeFormula formula) {
  return std::array{"from_minimum", "on_grid", "on_grid_in_double", "symmetric"}[static_cast<size_t>(formula)];
}

}  // namespace

std::string ToRanged::describe() const {
  return text("to_ranged ", name_of(formula), ties == Ties::kAway ? " ties_away" : "", unbounded ? " unbounded" : "");
}

TensorType ToRanged::infer(const Operands& in) const {
  range_of(to);
  expect_bounds(in, 1, 2);
  require(in[0].dtype() == DType::kFloat32, "expected float32, got ", in[0].dtype());
  return {unbounded ? DType::kInt32 : to, in[0].dims()};
}

void ToRanged::evaluate(Call& call) const {
  const Span span(call, 1, to);
  const IntegerRange bounds = range_of(call.output().dtype());
  const auto each = [&](const auto& function) {
    std::ranges::transform(call.read<float>(0), call.write<int32_t>().begin(),
                           [&](float x) { return saturated(function(x), bounds.low, bounds.high); });
  };
  const auto whole = [&](float x) { return ties == Ties::kAway ? std::round(x) : std::nearbyint(x); };
  const auto per_unit = span.width() == 0 ? 0 : static_cast<float>(span.steps() / span.width());

  if (formula == RangeFormula::kFromMinimum) {
    const bool adds_half = span.low == 0 && ties == Ties::kAway;
    each([&](float x) {
      const float steps = (std::max(std::min(x, span.max), span.min) - span.min) * per_unit;
      return adds_half ? steps + 0.5F : whole(steps + span.lowest());
    });
  } else if (formula == RangeFormula::kOnGrid) {
    const float offset = std::round(span.min * per_unit) - span.lowest();
    const float highest = std::min(span.highest(), 0x1.fffffep30F);
    each([&](float x) { return std::min(whole(x * per_unit) - offset, highest); });
  } else if (formula == RangeFormula::kOnGridInDouble) {
    const double scale = span.width() == 0 ? 0 : (span.steps() + 1) / span.cover();
    const double offset = std::round(span.min * scale) - span.low;
    each([&](float x) { return std::round(x * scale) - offset; });
  } else {
    const float scale = span.symmetric_steps_per_unit();
    const float least = span.lowest() / scale;
    const float greatest = span.highest() / scale;
    each([&](float x) { return whole(std::max(std::min(x, greatest), least) * scale); });
  }
}

std::string FromRanged::describe() const { return text("from_ranged ", name_of(formula)); }

TensorType FromRanged::infer(const Operands& in) const {
  range_of(in[0].dtype());
  expect_bounds(in, 1, 2);
  return {DType::kFloat32, in[0].dims()};
}

void FromRanged::evaluate(Call& call) const {
  const Span span(call, 1, call.input(0).dtype());
  const auto each = [&](const auto& function) {
    std::ranges::transform(call.read<int32_t>(0), call.write<float>().begin(), function);
  };
  const auto on_grid = [&](float step) { return span.width() == 0 ? span.min : std::round(span.min / step) * step; };

  if (formula == RangeFormula::kFromMinimum) {
    const float step = span.width() / static_cast<float>(span.steps());
    each([&](int32_t x) { return (static_cast<float>(x) - span.lowest()) * step + span.min; });
  } else if (formula == RangeFormula::kOnGrid) {
    const auto step = static_cast<float>(span.width() / span.steps());
    const float origin = on_grid(step) - span.lowest() * step;
    each([&](int32_t x) { return origin + static_cast<float>(x) * step; });
  } else if (formula == RangeFormula::kOnGridInDouble) {
    const double step = span.cover() / (span.steps() + 1);
    const double least = on_grid(static_cast<float>(step));
    each([&](int32_t x) { return static_cast<float>(least + (static_cast<float>(x) - span.low) * step); });
  } else {
    const float upper = span.max / span.highest();
    const float widest = span.low == 0 ? upper : std::max(span.min / span.lowest(), upper);
    const float step = std::fpclassify(widest) == FP_SUBNORMAL ? 0 : widest;
    each([&](int32_t x) { return static_cast<float>(x) * step; });
  }
}

TensorType NarrowRanged::infer(const Operands& in) const {
  expect_bounds(in, 1, 4);
  require(in[0].dtype() == DType::kInt32, "expected int32, got ", in[0].dtype());
  return {DType::kUInt8, in[0].dims()};
}

void NarrowRanged::evaluate(Call& call) const {
  constexpr float kOne = 1 << 16;
  const Span from(call, 1, DType::kInt32);
  const Span to(call, 3, DType::kUInt8);
  require(to.min <= 0 && to.min <= to.max, "can't quantize from ", to.min, " to ", to.max);
  const auto fixed = [&](double x) { return to.width() == 0 ? 0 : saturated(x, -0x1p61, 0x1p61); };
  const int64_t scale = fixed(255.0 * kOne * from.width() / to.width());
  const float middle = (from.min + from.max) / 2;
  const int64_t offset = fixed(middle * static_cast<float>(255.0 / to.width()) * kOne) -
                         fixed(std::round(kOne * (to.min * 255.0) / to.width())) + (1 << 15);
  std::ranges::transform(call.read<int32_t>(0), call.write<uint8_t>().begin(), [&](int64_t x) {
    const auto product = static_cast<int64_t>(static_cast<uint64_t>(x) * static_cast<uint64_t>(scale));
    return std::clamp<int64_t>(((product >> 32) + offset) >> 16, 0, 255);
  });
}

std::string DeriveRange::describe() const {
  return std::array{"widened_range", "symmetric_range", "product_range"}[static_cast<size_t>(rule)];
}

std::vector<TensorType> DeriveRange::infer(const Operands& in) const {
  range_of(dtype);
  expect_bounds(in, 0, rule == Rule::kProduct ? 4 : 2);
  return {TensorType{}, TensorType{}};
}

void DeriveRange::evaluate(Call& call) const {
  const Span span(call, 0, dtype);
  float& min = call.write<float>(0)[0];
  float& max = call.write<float>(1)[0];
  if (rule == Rule::kWidened) {
    require(span.min <= span.max, "can't quantize from ", span.min, " to ", span.max);
    const float least_width = std::max({1.0F, std::abs(span.min), std::abs(span.max)}) * 0.01F;
    min = std::min(0.0F, span.min);
    max = std::max({0.0F, span.max, min + least_width});
  } else if (rule == Rule::kSymmetric) {
    min = span.lowest() / span.symmetric_steps_per_unit();
    max = span.highest() / span.symmetric_steps_per_unit();
  } else {
    max = span.width() / 255 * (Span(call, 2, dtype).width() / 255) * 0x1p31F;
    min = -max;
  }
}

}  // namespace tercel::ir
