#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>

namespace tercel::plain {

enum class RangeFormula : uint8_t {
  kFromMinimum,     // The least integer stands for the minimum.
  kOnGrid,          // The range is moved, by less than a step, until an integer stands for zero.
  kOnGridInDouble,  // The same with most of the arithmetic in double.
  kSymmetric,       // The integer 0 stands for zero.
};

enum class RangeRule : uint8_t {
  kWidened,    // It holds zero, and is a hundredth as wide as the greatest of 1, |min| and |max|, or wider.
  kSymmetric,  // What the ends of the integers stand for under RangeFormula::kSymmetric.
  kProduct,    // Of int32 sums of products, from the ranges of two factors of 8 bits.
};

// A range, and the integers that span it.
struct Span {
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

// Towards zero. NaN gives `low`.
inline int64_t saturated(double x, double low, double high) {
  return static_cast<int64_t>(std::min(std::max(low, x), high));
}

// If `unbounded`, the results count on beyond the span's ends, as far as int32 does.
template <class Integer>
void to_ranged(RangeFormula formula, bool ties_away, bool unbounded, std::span<const float> reals, const Span& span,
               std::span<Integer> result) {
  const double low = unbounded ? INT32_MIN : span.low;
  const double high = unbounded ? INT32_MAX : span.high;
  const auto each = [&](const auto& function) {
    std::ranges::transform(reals, result.begin(),
                           [&](float x) { return static_cast<Integer>(saturated(function(x), low, high)); });
  };
  const auto whole = [&](float x) { return ties_away ? std::round(x) : std::nearbyint(x); };
  const auto per_unit = span.width() == 0 ? 0 : static_cast<float>(span.steps() / span.width());

  if (formula == RangeFormula::kFromMinimum) {
    const bool adds_half = span.low == 0 && ties_away;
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

template <class Integer>
void from_ranged(RangeFormula formula, std::span<const Integer> integers, const Span& span, std::span<float> result) {
  const auto each = [&](const auto& function) { std::ranges::transform(integers, result.begin(), function); };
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

template <class Complain>
const char* narrow_ranged(std::span<const int32_t> sums, const Span& from, const Span& to, std::span<uint8_t> result,
                          const Complain& complain) {
  constexpr float kOne = 1 << 16;
  const bool is_usable = to.min <= 0 && to.min <= to.max;
  if (!is_usable) return complain("can't quantize from ", to.min, " to ", to.max);
  const auto fixed = [&](double x) { return to.width() == 0 ? 0 : saturated(x, -0x1p61, 0x1p61); };
  const int64_t scale = fixed(255.0 * kOne * from.width() / to.width());
  const float middle = (from.min + from.max) / 2;
  const int64_t offset = fixed(middle * static_cast<float>(255.0 / to.width()) * kOne) -
                         fixed(std::round(kOne * (to.min * 255.0) / to.width())) + (1 << 15);
  std::ranges::transform(sums, result.begin(), [&](int64_t x) {
    const auto product = static_cast<int64_t>(static_cast<uint64_t>(x) * static_cast<uint64_t>(scale));
    return std::clamp<int64_t>(((product >> 32) + offset) >> 16, 0, 255);
  });
  return nullptr;
}

// Only a product has an `other` span.
template <class Complain>
const char* derive_range(RangeRule rule, const Span& span, const Span& other, float& min, float& max,
                         const Complain& complain) {
  if (rule == RangeRule::kWidened) {
    if (!(span.min <= span.max)) return complain("can't quantize from ", span.min, " to ", span.max);
    const float least_width = std::max({1.0F, std::abs(span.min), std::abs(span.max)}) * 0.01F;
    min = std::min(0.0F, span.min);
    max = std::max({0.0F, span.max, min + least_width});
  } else if (rule == RangeRule::kSymmetric) {
    min = span.lowest() / span.symmetric_steps_per_unit();
    max = span.highest() / span.symmetric_steps_per_unit();
  } else {
    max = span.width() / 255 * (other.width() / 255) * 0x1p31F;
    min = -max;
  }
  return nullptr;
}

}  // namespace tercel::plain
