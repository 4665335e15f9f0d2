#include <limits>

#include "unit/kernels/random_window.h"

namespace tercel::test {
namespace {

using namespace ir;

constexpr int kSeeds = 300;

ValueId maybe_bias(Trial& t, int64_t size) { return t.random.coin() ? weights(t, {size}) : kNoValue; }

ValueId with_epilogue(Trial& t, ValueId x) {
  if (t.random.coin()) x = binary(t.b, BinaryKind::kAdd, t.input(t.b[x].type.shape()), x);
  if (t.random.coin()) return x;
  return t.random.coin() ? unary(t.b, UnaryKind::kClamp, x, -0.5, 6) : unary(t.b, UnaryKind::kLeakyRelu, x, 0.25);
}

ValueId random_conv(Trial& t, int64_t groups, int64_t inputs_per_group, int64_t outputs_per_group, int64_t largest) {
  const RandomWindow w(t.random, largest);
  const int64_t outputs = groups * outputs_per_group;
  return t.b.add(Conv{w.window, groups},
                 {t.input(around(t.random.pick({1, 1, 2}), w.input, groups * inputs_per_group)),
                  weights(t, around(outputs, w.taps, inputs_per_group)), maybe_bias(t, outputs)});
}

TEST(Conv, MatchesTheReference) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Trial t(seed);
    const int64_t groups = t.random.pick({1, 1, 1, 2, 3});
    const int64_t inputs = t.random.between(groups == 1 ? 1 : 2, 20);
    ASSERT_TRUE(
        t.matches(with_epilogue(t, random_conv(t, groups, inputs,
                                               t.random.between(1, t.random.pick({4, 80 / static_cast<int>(groups),
                                                                                  80 / static_cast<int>(groups)})),
                                               14)),
                  "conv"));
  }
}

TEST(Conv, MatchesTheReferenceWithWeightsBeyondTheCache) {
  for (int seed = 0; seed < 12; ++seed) {
    Trial t(seed);
    t.force("winograd tile", 1);
    const int64_t inputs = t.random.between(60, 300);
    ASSERT_TRUE(t.matches(with_epilogue(t, random_conv(t, 1, inputs, t.random.between(100, 280), 6)), "conv"));
  }
}

TEST(Winograd, MatchesTheReferenceInEveryForm) {
  for (const auto& [taps, side] : {std::pair<int64_t, int64_t>(3, 2), {3, 4}, {5, 2}}) {
    for (int seed = 0; seed < 40; ++seed) {
      Trial t(seed);
      t.force("winograd tile", side);
      // The last seeds have weights beyond the cache.
      const bool is_deep = seed >= 38;
      const auto size = [&] { return t.random.between(5, is_deep ? 7 : 24); };
      const auto channels = [&] { return is_deep ? t.random.between(150, 200) : t.random.between(5, 80); };
      const auto pads = [&] { return Shape{t.random.between(0, 3), t.random.between(0, 2)}; };
      const Shape w{channels(), taps, taps, channels()};
      // The error is a share of the largest sum, so the clamp must not hide how large they are.
      Tensor scaled = t.random.tensor(DType::kFloat32, w);
      for (float& weight : scaled.mutable_values<float>()) weight /= 8;
      const ValueId x = t.input({t.random.pick({1, 2}), size(), size(), w[3]});
      const ValueId y = t.b.add(Conv{{.pads_before = pads(), .pads_after = pads()}},
                                {x, t.b.constant(scaled), t.random.coin() ? t.constant({w[0]}) : kNoValue});
      ASSERT_TRUE(t.matches(with_epilogue(t, y), text(taps, "x", taps, " by ", side)));
    }
  }
}

TEST(Winograd, TakesWeightsThatChangeIfTheImagesAreLarge) {
  for (int seed = 0; seed < 6; ++seed) {
    Trial t(seed);
    t.force("winograd tile", 2);
    const int64_t taps = t.random.pick({3, 5});
    const Shape w{t.random.between(5, 40), taps, taps, t.random.between(5, 20)};
    const ValueId x = t.input({8, t.random.between(16, 18), t.random.between(16, 18), w[3]});
    ASSERT_TRUE(t.matches(t.b.add(Conv{}, {x, t.input(w), t.input({w[0]})}), "winograd"));
  }
}

// Images of some megabytes, which no cache holds.
TEST(Chain, TakesLargeImagesAndEpilogues) {
  for (int seed = 0; seed < 10; ++seed) {
    Trial t(seed);
    const auto window = [&] {
      const int64_t pad = t.random.pick({0, 1, 1, 4});
      return Window{
          {t.random.pick({1, 1, 2, 4}), 2}, {t.random.pick({1, 1, 2}), 1}, Padding::kExplicit, {pad, 1}, {pad, 1}};
    };
    const int64_t channels = t.random.between(20, 40);
    ValueId x = t.input({t.random.pick({1, 2}), t.random.between(100, 140), 200, 2});
    const Shape first{channels, t.random.pick({1, 2}), 1, 2};
    x = with_epilogue(t, t.b.add(Conv{}, {x, t.constant(first)}));
    if (t.random.coin()) x = t.b.add(Conv{{.pads_before = {1, 0}}, channels}, {x, t.constant({channels, 3, 1, 1})});
    x = t.random.coin() ? with_epilogue(t, t.b.add(Conv{window(), channels}, {x, t.constant({channels, 3, 3, 1})}))
                        : t.b.add(Pool{Pool::Kind::kAverage, {3, 2}, window()}, {x});
    ASSERT_TRUE(t.matches(with_epilogue(t, t.b.add(Conv{}, {x, t.constant({5, 1, 1, channels})})), " > "));
  }
}

TEST(Conv, WritesIntoItsConcatenation) {
  for (int seed = 0; seed < 40; ++seed) {
    Trial t(seed);
    const int64_t channels = t.random.pick({3, 40});
    const ValueId x = t.input({t.random.pick({1, 2}), t.random.between(1, 14), t.random.between(1, 14), channels});
    ValueIds parts;
    for (int i = 0; i < 3; ++i) {
      const int64_t taps = t.random.pick({1, 3});
      const ValueId w = t.constant({t.random.between(1, 40), taps, taps, channels});
      const ValueId y = t.b.add(Conv{{.padding = Padding::kSameUpper}}, {x, w});
      parts.push_back(t.random.coin() ? y : unary(t.b, UnaryKind::kLeakyRelu, y, 0.5));
      if (t.random.between(0, 3) == 0) parts.push_back(x);
      if (t.random.between(0, 7) == 0) parts.push_back(parts.back());
    }
    ASSERT_TRUE(t.matches(concat(t.b, parts, 3), "conv"));
  }
}

TEST(Conv, KeepsNaNThroughItsClamp) {
  Trial t(0);
  const ValueId x = t.input(Tensor::of<float>({1, 2, 1, 1}, {std::numeric_limits<float>::quiet_NaN(), 1}));
  const ValueId y = t.b.add(Conv{}, {x, t.constant({20, 1, 1, 1})});
  EXPECT_TRUE(t.matches(unary(t.b, UnaryKind::kClamp, y, 0, 6), "conv"));
}

TEST(Depthwise, MatchesTheReference) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Trial t(seed);
    const int64_t channels = t.random.between(2, 40);
    ASSERT_TRUE(
        t.matches(with_epilogue(t, random_conv(t, channels, 1, t.random.pick({1, 1, 1, 2, 3}), 36)), "depthwise"));
  }
}

TEST(ConvTranspose, MatchesTheReference) {
  for (int seed = 0; seed < kSeeds / 2; ++seed) {
    Trial t(seed);
    RandomWindow w(t.random, 6);
    w.leave_some_result();
    const int64_t groups = t.random.pick({1, 1, 2, 5});
    const int64_t inputs = t.random.between(1, 6);
    const int64_t outputs = groups * t.random.between(1, 20 / groups);
    const ConvTranspose op{w.window, groups, Shape::filled(w.taps.rank(), t.random.between(0, 1))};
    const ValueId y = t.b.add(op, {t.input(around(t.random.pick({1, 2}), w.input, groups * inputs)),
                                   weights(t, around(outputs, w.taps, inputs)), maybe_bias(t, outputs)});
    ASSERT_TRUE(t.matches(with_epilogue(t, y), "conv_transpose"));
  }
}

TEST(MatMul, MatchesTheReference) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    Trial t(seed);
    Shape a;
    Shape b;
    for (int64_t axis = t.random.between(0, 2); axis > 0; --axis) {
      const int64_t size = t.random.between(1, 3);
      a.push_back(t.random.coin() ? size : 1);
      if (!b.empty() || t.random.coin()) b.push_back(t.random.coin() ? size : 1);
    }
    const int64_t depth = t.random.between(1, t.random.pick({8, 70, 600}));
    const int64_t columns = t.random.between(1, t.random.pick({20, 150}));
    const bool transpose_b = t.random.coin();
    a.push_back(t.random.between(1, t.random.pick({3, 20, 120})));
    a.push_back(depth);
    b.push_back(transpose_b ? columns : depth);
    b.push_back(transpose_b ? depth : columns);
    const ValueId product = t.b.add(MatMul{transpose_b}, {t.input(a), weights(t, b), maybe_bias(t, columns)});
    ASSERT_TRUE(t.matches(with_epilogue(t, product), "matmul"));
  }
}

}  // namespace
}  // namespace tercel::test
