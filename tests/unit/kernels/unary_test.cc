#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/elementwise.h"
#include "unit/kernels/trial.h"
#include "unit/kernels/wide_floats.h"

namespace tercel::test {
namespace {

using enum UnaryKind;
using Limits = std::numeric_limits<float>;

// Floats of every magnitude and both signs, more of them where activations lie, and the special ones.
const std::vector<float>& arguments() {
  static const std::vector<float> values = [] {
    std::vector<float> all = {Limits::quiet_NaN()};
    for (const float x : {0.0F, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity()}) {
      all.insert(all.end(), {x, -x});
    }
    for (uint64_t bits = 0; bits >> 32 == 0; bits += 99'991) all.push_back(std::bit_cast<float>(uint32_t(bits)));
    for (int i = -20'000; i <= 20'000; ++i) all.push_back(static_cast<float>(i) / 2500);
    for (int i = -4400; i <= 4400; ++i) all.push_back(static_cast<float>(i) / 40);
    return all;
  }();
  return values;
}

struct Bound {
  double ulps = 0;
  double absolute = 0;
  // More ulps, for a function that magnifies the rounding of its own argument.
  double (*condition)(double x) = [](double) { return 1.0; };
};

template <class Exact>
::testing::AssertionResult follows(kernels::UnaryKernel kernel, Exact exact, Bound bound) {
  const std::vector<float>& x = arguments();
  std::vector<float> y = x;
  kernel(y.data(), y.data(), std::ssize(y), 1, 0);
  for (size_t i = 0; i < x.size(); ++i) {
    const double expected = exact(static_cast<double>(x[i]));
    const auto rounded = static_cast<float>(expected);
    if (y[i] == rounded || (std::isnan(y[i]) && std::isnan(rounded))) continue;
    const double ulp = std::ldexp(1.0, std::ilogb(std::fmax(std::abs(rounded), Limits::min())) - 23);
    const double error = std::abs(y[i] - expected);
    if (std::isfinite(rounded) && error <= bound.ulps * bound.condition(x[i]) * ulp + bound.absolute) continue;
    return ::testing::AssertionFailure() << "f(" << x[i] << ") = " << y[i] << ", " << error / ulp << " ulp from "
                                         << expected;
  }
  return ::testing::AssertionSuccess();
}

template <class Exact>
::testing::AssertionResult follows(UnaryKind kind, Exact exact, Bound bound) {
  return follows(kernels::unary_kernel(kind), exact, bound);
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

TEST(Unary, ElementaryFunctionsAreWithinAFewUlps) {
  EXPECT_TRUE(follows(kExp, [](double x) { return std::exp(x); }, {1.5}));
  EXPECT_TRUE(follows(kLog, [](double x) { return std::log(x); }, {1.5}));
  EXPECT_TRUE(follows(kTanh, [](double x) { return std::tanh(x); }, {3}));
  EXPECT_TRUE(follows(kErf, [](double x) { return std::erf(x); }, {3}));
  EXPECT_TRUE(follows(kRsqrt, [](double x) { return 1 / std::sqrt(x); }, {1.5}));
}

TEST(Unary, ActivationsAreWithinAFewUlps) {
  // exp(x) counts as zero where it is subnormal.
  constexpr double kFlushed = 1.01 * Limits::min();
  EXPECT_TRUE(follows(kSigmoid, sigmoid, {3, kFlushed}));
  EXPECT_TRUE(follows(kSilu, [](double x) { return x * sigmoid(x); }, {4, 88 * kFlushed}));
  EXPECT_TRUE(follows(kSoftplus, [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); }, {3, kFlushed}));
  EXPECT_TRUE(follows(kElu, [](double x) { return x < 0 ? std::expm1(x) : x; }, {2}));
}

TEST(Unary, GeluIsAccurateInItsTail) {
  const auto gelu = [](double x) { return x < -6 ? x * 0 : x / 2 * std::erfc(-x / std::numbers::sqrt2); };
  EXPECT_TRUE(follows(kGelu, gelu, {4, 0, [](double x) { return x < 0 ? 1 + x * x : 1; }}));
  const auto by_tanh = [](double x) {
    return x * sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
  };
  EXPECT_TRUE(follows(kGeluTanh, by_tanh, {4, 11 * Limits::min(), [](double x) { return x < 0 ? 1 + x * x : 1; }}));
}

TEST(Unary, ExactFunctionsAreExact) {
  EXPECT_TRUE(follows(kFloor, [](double x) { return std::floor(x); }, {}));
  EXPECT_TRUE(follows(kCeil, [](double x) { return std::ceil(x); }, {}));
  EXPECT_TRUE(follows(kRound, [](double x) { return std::nearbyint(x); }, {}));
  EXPECT_TRUE(follows(kSqrt, [](double x) { return std::sqrt(x); }, {}));
  EXPECT_TRUE(follows(kReciprocal, [](double x) { return 1 / x; }, {}));
}

TEST(Unary, PowersFollowPow) {
  for (const double exponent : {-1.0, -0.5, 0.5, 1.0, 2.0, 3.0}) {
    const auto power = [=](double x) { return std::pow(x, exponent); };
    EXPECT_TRUE(follows(kernels::power_kernel(exponent), power, {1.5})) << exponent;
  }
}

TEST(Unary, MatchesTheReference) {
  for (int seed = 0; seed < 8 * static_cast<int>(kNot); ++seed) {
    const auto kind = static_cast<UnaryKind>(seed / 8);
    if (kind >= kSin && kind <= kAtanh) continue;  // These have no fast kernel.
    Trial t(seed);
    const Shape shape = {seed % 8 == 0 ? 999 : 1, t.random.between(1, 70)};
    const ir::ValueId x = t.input(wide_floats(t.random, shape, 5, seed % 2 * 8));
    ASSERT_TRUE(t.matches(unary(t.b, kind, x, -0.25, 0.75), ir::Unary{kind, -0.25, 0.75}.describe(), 1e-6));
  }
}

}  // namespace
}  // namespace tercel::test
